# Contextual Grounding for a laptop: OWL-ViT's regions, a frozen BERT and a narrow image branch.
extends: contextual

model:
  extractor: owl
  freeze_bert: true
  spatial_width: 256
  inner_width: 768
  dropout: 0.2
  head_width: 256

train:
  epochs: 12
  patience: null              # the best epochs come as the rate falls
  batch_size: 80
  group_by_image: true        # an image's captions share one pass over its regions
  learning_rate: 1e-3
  weight_decay: 0.05
  schedule: cosine
