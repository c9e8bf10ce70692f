"""The boxes that compete to be one thing, and what can be said of them whatever the text."""

from functools import cached_property

import numpy as np

from vgcli.core.boxes import area, centres, intersection, shares
from vgcli.models.zero_shot.detections import Detections

TINY = 1e-4


class Field:
    """The `count` boxes that fit the prompts best. They are shares of the picture's sides."""

    def __init__(self, found: Detections, prompts: list[str], count: int) -> None:
        self._found = found
        boxes = shares(found.boxes, found.size)
        sizes = np.log(area(boxes) + TINY)
        fit = sum(found.logits[prompt] for prompt in prompts) / len(prompts) + sizes / 2
        self.index = np.argsort(-fit, kind="stable")[:count]
        self.boxes, self.sizes, self.fit = boxes[self.index], sizes[self.index], fit[self.index]
        self.x, self.y = centres(self.boxes).T
        self.areas = np.exp(self.sizes)

    def logits(self, prompt: str) -> np.ndarray:
        return self._found.logits[prompt][self.index]

    def overlaps(self, other: "Field") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pair: the share of ours that the other covers, the reverse, and their IoU."""
        shared, ours = intersection(self.boxes, other.boxes), self.areas[:, None]
        return shared / ours, shared / other.areas, shared / (ours + other.areas - shared)

    @cached_property
    def among_themselves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.overlaps(self)


def softmax(values: np.ndarray) -> np.ndarray:
    powers = np.exp(values - values.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def sigmoid(values: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(values / 2)) / 2
