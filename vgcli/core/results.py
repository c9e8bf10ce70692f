"""What `predict` and the Python API give back."""

from dataclasses import dataclass

from vgcli.core.boxes import distinct
from vgcli.core.grounder import Ranking

SAME_OBJECT = 0.4
"""The IoU above which two boxes count as copies of one."""


@dataclass(frozen=True)
class Box:
    xyxy: tuple[float, float, float, float]
    """Left, top, right and bottom, in the pixels of the upright image."""
    score: float | None
    """From 0 to 1, or None from a model that has no scores."""


@dataclass(frozen=True)
class Result:
    """The answer for one text, or for one bracketed phrase of a caption."""

    image: str | None
    """The image's path, where it was given as one."""
    width: int
    height: int
    text: str
    boxes: list[Box]
    """Different objects, best first. Empty where none reaches the least score asked for."""


def best_boxes(ranking: Ranking, count: int, min_score: float = 0.0) -> list[Box]:
    if ranking.scores is None:
        return [Box(tuple(box), None) for box in ranking.boxes[:count].tolist()]
    chosen = distinct(ranking.boxes, ranking.scores, SAME_OBJECT, count)
    scored = zip(ranking.boxes[chosen].tolist(), ranking.scores[chosen].tolist(), strict=True)
    return [Box(tuple(box), score) for box, score in scored if score >= min_score]
