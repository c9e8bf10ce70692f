# TransCP for a laptop: a small canvas, frozen encoders and a narrow head.
extends: transcp

model:
  canvas: 256                 # 64 visual tokens
  letterbox: false            # so that all 64 show the picture
  freeze_encoders: true
  width: 128
  heads: 4
  inner_width: 256
  gru_width: 32
  prototype_width: 128
  prototypes: 128
  regression_layers: 3
  dropout: 0
  position_tokens: true       # a short training has no time to learn places from attention alone
  coefficient_loss: 2         # nor where to look from the box alone

train:
  epochs: 16
  batch_size: 32
  augment: mirror             # the cache holds each image and its mirror image, and no crops
  learning_rate: 1e-3
  weight_decay: 0.05
  clip_gradient_norm: 1
  schedule: cosine
  warm_up: 0.08               # a share of all the steps

# A benchmark has ten times the examples of most data of one's own, or more.
per_benchmark:
  flickr30k: &shorter {train: {epochs: 6, batch_size: 64}}
  refcoco: *shorter
  refcoco+: *shorter
  refcocog: *shorter
  refcocog-umd: *shorter
  referit: *shorter
  ref-reasoning: *shorter
