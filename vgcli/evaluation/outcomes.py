"""How each phrase fared under a protocol, in a few numbers a phrase, and the figures over them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vgcli.evaluation.answers import RECALL_AT, Answer
from vgcli.evaluation.intervals import interval
from vgcli.evaluation.protocols import Protocol
from vgcli.evaluation.selection import Selection

STRICTER = (0.75, 0.9)
FIELDS = [
    ("recorded", bool),
    ("answered", bool),
    ("truncated", bool),
    ("box", np.float32, 4),
    ("iou", np.float64),
    ("depth", np.int32),  # How many of the best boxes are known.
    ("rank", np.int32),  # Of the first hit, from 1. It is 0 where there is none.
    ("bounded", bool),  # Whether `covered` is known.
    ("covered", bool),
]


class Outcomes:
    """A phrase without an answer is a miss."""

    def __init__(self, selection: Selection, protocol: Protocol) -> None:
        self.selection, self.protocol = selection, protocol
        self.table = np.zeros(selection.n, FIELDS)

    def record(self, position: int, answer: Answer) -> None:
        if position >= len(self.table):
            return
        row, boxes, closest = self.table[position], answer.boxes, answer.closest
        row["recorded"], row["truncated"] = True, answer.truncated
        row["bounded"] = closest is not None
        row["depth"] = len(boxes) if closest is None else max(RECALL_AT)
        if len(boxes):
            known = boxes if closest is None else np.concatenate([boxes, closest])
            overlaps = self.protocol.overlaps(known, self.selection.item(position).phrase)
            hits = self.protocol.hits(overlaps)
            row["answered"], row["box"], row["iou"] = True, boxes[0], overlaps[0]
            row["rank"] = hits.argmax() + 1 if hits[: len(boxes)].any() else 0
            row["covered"] = hits.any()

    def record_image(self, image: int, answers: Sequence[Answer]) -> None:
        for position, answer in enumerate(answers, self.selection.starts[image]):
            self.record(position, answer)

    def has_image(self, image: int) -> bool:
        start, count = self.selection.starts[image], self.selection.split.phrase_counts[image]
        return bool(self.table["recorded"][start : start + count].all())

    @property
    def is_whole(self) -> bool:
        return bool(self.table["recorded"].all())

    @property
    def hits(self) -> np.ndarray:
        return self.table["rank"] == 1

    @property
    def unasked(self) -> list[int]:
        """The images with a phrase for which nothing is recorded."""
        return np.unique(self.selection.image_of[~self.table["recorded"]]).tolist()

    def figures(self) -> dict[str, Any]:
        return figures(self.table, self.selection.image_of, self.protocol)


def figures(table: np.ndarray, images: np.ndarray, protocol: Protocol) -> dict[str, Any]:
    rank, iou, depth = table["rank"], table["iou"], max(1, table["depth"].max())
    return {
        **accuracy(rank == 1, images),
        "mean_iou": percent(iou),
        "accuracy_at": {str(level): percent(protocol.hits(iou, level)) for level in STRICTER},
        "recall": {
            str(k): percent((rank > 0) & (rank <= k)) if k <= depth else None for k in RECALL_AT
        },
        "upper_bound": percent(table["covered"]) if table["bounded"].any() else None,
        "missing": int((~table["answered"]).sum()),
        "truncated": int(table["truncated"].sum()),
    }


def accuracy(hits: np.ndarray, images: np.ndarray) -> dict[str, Any]:
    if not len(hits):
        return {"n": 0, "accuracy": None, "ci95": None}
    return {"n": len(hits), "accuracy": percent(hits), "ci95": interval(hits, images)}


def difference(first: np.ndarray, second: np.ndarray, images: np.ndarray) -> dict[str, Any]:
    """The first's accuracy less the second's, in points. Each resample serves both."""
    gains = first.astype(int) - second
    return {"difference": percent(gains), "ci95": interval(gains, images, lowest=-100)}


def percent(values: np.ndarray) -> float:
    return float(100 * values.sum() / len(values))
