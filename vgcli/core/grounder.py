"""The one way to ask a model. `predict`, `eval`, validation and the Python API all use it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vgcli.core.boxes import Boxes
from vgcli.core.images import Picture
from vgcli.core.parallel import batched, prefetched
from vgcli.core.records import Sentence

Question = tuple[Picture, Sequence[Sentence]]


@dataclass(frozen=True)
class Grid:
    """A value per cell of a grid laid over the picture."""

    values: np.ndarray
    extent: Sequence[float]
    """The grid's xyxy in the picture's pixels. It may reach past the edges."""


@dataclass(frozen=True)
class Explanation:
    """Why a model answered as it did. It fills in the parts that it has."""

    coefficients: Grid | None = None
    prototypes: Grid | None = None
    word_weights: Sequence[tuple[str, float]] = ()
    reading: Sequence[tuple[str, str]] = ()
    """How the text was understood, as a heading and a value per line."""
    landmarks: Sequence[tuple[str, Sequence[float]]] = ()
    """Other things that the text names, and where they were found."""


@dataclass(frozen=True)
class Ranking:
    """All the boxes that a model weighed for one phrase, best first, in the picture's pixels."""

    boxes: Boxes
    scores: np.ndarray | None = None
    """From 0 to 1. None for a model that regresses a box, and has no score for it."""
    truncated: bool = False
    """The phrase was longer than the model reads."""
    explanation: Explanation | None = None

    @classmethod
    def by_score(cls, boxes: Boxes, scores: np.ndarray, **rest: Any) -> "Ranking":
        order = np.argsort(-scores, kind="stable")
        return cls(boxes[order], scores[order], **rest)


class Grounder(ABC):
    """Encodes an image once, then grounds any number of sentences in it.

    Nothing else in a batch may change a sentence's answer.
    """

    batch_size = 8
    """Images at a time."""

    def precompute(self, questions: Sequence[Question]) -> None:
        """Fill the cache with what frozen encoders compute for a data set's questions."""

    def prepare(self, picture: Picture) -> Any:
        """Decode and resize. It runs in threads, ahead of `encode`."""
        return picture

    @abstractmethod
    def encode(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """All the work that depends on the image alone."""

    @abstractmethod
    def ground(
        self, images: Sequence[Any], sentences: Sequence[Sequence[Sentence]], explain: bool = False
    ) -> list[Ranking]:
        """A ranking for each phrase of each image's sentences, in order."""

    def answer(
        self, questions: Iterable[Question], explain: bool = False
    ) -> Iterator[list[Ranking]]:
        """For each question, the rankings of its phrases."""
        prepared = prefetched(lambda asked: (self.prepare(asked[0]), asked[1]), questions)
        for batch in batched(prepared, self.batch_size):
            inputs, sentences = zip(*batch, strict=True)
            rankings = iter(self.ground(self.encode(inputs), sentences, explain))
            for asked in sentences:
                yield [next(rankings) for sentence in asked for _ in sentence.phrases]


def phrase_texts(sentences: Iterable[Sentence]) -> list[str]:
    """Each phrase alone, for a model that reads no captions."""
    return [sentence.words_of(phrase) for sentence in sentences for phrase in sentence.phrases]
