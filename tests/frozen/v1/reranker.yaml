extends: reranker
model:
  owl: owl
  width: 8
  layers: 1
train:
  epochs: 2
  batch_size: 5
data: shapes
