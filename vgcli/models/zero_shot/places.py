"""Cues for words that place a thing in the picture: sides, middle, depth, size and ordinals."""

import numpy as np

from vgcli.models.zero_shot.field import Cues, Field, sigmoid
from vgcli.models.zero_shot.reading import Thing

AXES = {"left": "side", "right": "side", "top": "height", "bottom": "height"}
"""Opposite places share their weights."""


def along(field: Field, place: str) -> np.ndarray:
    """How far each box goes in a place's direction, on a scale of about one picture."""
    left, _, right, bottom = field.boxes.T
    return {
        "left": 0.5 - field.x,
        "right": field.x - 0.5,
        "top": 0.5 - field.y,
        "bottom": field.y - 0.5,
        "middle": -np.hypot(2 * field.x - 1, field.y - 0.5),
        "near": bottom,  # What stands nearer to the camera reaches further down.
        "far": -bottom,
        "large": field.sizes / 6,
        "small": -field.sizes / 6,
        "edge": -5 * np.minimum(left, 1 - right).clip(max=0.1),
    }[place]


def place_cues(thing: Thing, field: Field, instances: np.ndarray) -> Cues:
    rivals = instances * (field.among_themselves.iou < 0.5)
    for number, place in enumerate(thing.places):
        reach, name = along(field, place), AXES.get(place, place)
        ahead = _count_ahead(reach, rivals)
        if number == 0 and thing.ordinal > 1:
            yield "ordinal_miscount", abs(ahead - (thing.ordinal - 1)).clip(max=2)
            yield "ordinal_not_first", ahead.clip(max=1)
            yield "ordinal_reach", reach
            yield "ordinal_instance", instances
            continue
        yield name, reach
        yield f"{name}_rank", np.log1p(ahead)
        if place in AXES:
            yield f"{name}_wrong_half", (reach - 0.05).clip(max=0)
        if place in (*AXES, "near", "far"):
            yield f"{name}_size", field.sizes
        if place == "middle":
            flanks = [_count_ahead(along(field, side), rivals) for side in ("left", "right")]
            yield "middle_flanked", np.minimum(*flanks).clip(max=1)
            yield "middle_lopsided", abs(flanks[0] - flanks[1]).clip(max=2)


def _count_ahead(reach: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """How many of each box's rivals go further than it does. Near ties count by half."""
    return (rivals * sigmoid(30 * (reach[None] - reach[:, None]))).sum(axis=1)
