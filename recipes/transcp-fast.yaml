# TransCP with one image pass for all of an image's expressions.
# This departs from the paper's sampling: a step of 64 expressions holds about 9 of RefCOCO's
# images, not 64, and their expressions share one augmentation, which keeps all their boxes.
extends: transcp

train:
  group_by_image: true
