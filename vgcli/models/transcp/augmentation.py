"""The paper's scale, crop, colour and place. Sizes are for a canvas of 640, and scale with it."""

import numpy as np
from PIL import Image, ImageEnhance

from vgcli.core.boxes import Boxes, Size, area, as_boxes, clip, intersection
from vgcli.models.transcp.canvas import Placement, scaled
from vgcli.models.transcp.settings import TransCPSettings

LONG_SIDES = range(448, 641, 32)
SHORT_SIDES = (400, 500, 600)
CROP_SIDES = (384, 600)
CROP_TRIES = 20
COLOUR_RANGE = 0.4


def augment(
    image: Image.Image,
    boxes: Boxes,
    may_crop: bool,
    settings: TransCPSettings,
    random: np.random.Generator,
) -> tuple[Image.Image, Boxes, Placement]:
    """A varied picture, the boxes in its pixels, and its place on the canvas."""
    if random.random() < 0.5 and may_crop and (crop := _crop(image.size, boxes, random)):
        image = image.crop(crop)
        boxes = clip(boxes - np.tile(crop[:2], 2).astype(np.float32), image.size)
    side, source = settings.canvas, image.size
    long_side = round(random.choice(LONG_SIDES) * side / 640)
    size = scaled(source, long_side / max(source)) if settings.letterbox else (long_side, long_side)
    image = image.resize(size, Image.Resampling.BILINEAR)
    if random.random() < 0.8:
        changes = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
        for index in random.permutation(3):
            image = changes[index](image).enhance(1 + random.uniform(-COLOUR_RANGE, COLOUR_RANGE))
    left, top = (int(random.integers(side - length + 1)) for length in size)
    return image, boxes, Placement(source, size, (left, top), side)


def _crop(
    size: Size, boxes: Boxes, random: np.random.Generator
) -> tuple[int, int, int, int] | None:
    """A crop that keeps half of every box. It is drawn as if the short side had been resized."""
    factor = random.choice(SHORT_SIDES) / min(size)
    for _ in range(CROP_TRIES):
        sides = [random.uniform(CROP_SIDES[0], min(CROP_SIDES[1], n * factor)) for n in size]
        width, height = (max(1, int(length / factor)) for length in sides)
        left, top = (
            int(random.integers(spare + 1)) for spare in np.subtract(size, (width, height))
        )
        crop = (left, top, left + width, top + height)
        if (intersection(boxes, as_boxes(crop))[:, 0] >= area(boxes) / 2).all():
            return crop
    return None
