# TransCP that attends to the padding around the picture, and so starts to learn sooner.
# The padding shows where the picture lies on the canvas, and boxes are measured on the canvas.
extends: transcp

model:
  mask_image_padding: false
