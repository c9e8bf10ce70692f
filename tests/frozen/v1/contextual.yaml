extends: contextual-owl
model:
  bert: bert
  weights: owl
  spatial_width: 8
  inner_width: 8
  head_width: 8
train:
  epochs: 2
  batch_size: 5
data: shapes
