# The TransVG baseline: TransCP with its four parts off (Table 8, first row).
extends: transcp

model:
  hadamard_fusion: false
  language_disentangling: false
  visual_disentangling: false
  prototypes: 0
