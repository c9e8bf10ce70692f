extends: transcp-small
model:
  bert: bert
  backbone: tiny
  detr: null
  canvas: 32
  encoder_layers: 1
  width: 8
  heads: 2
  inner_width: 8
  gru_width: 4
  prototype_width: 8
  prototypes: 4
  regression_layers: 1
train:
  epochs: 2
  batch_size: 5
data: shapes
