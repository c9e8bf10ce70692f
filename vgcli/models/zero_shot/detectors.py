"""Open-vocabulary detectors, as the resolver sees them."""

from collections.abc import Sequence

import numpy as np

from vgcli.core.boxes import area, shares
from vgcli.core.devices import Runtime
from vgcli.core.files import file_digest, fingerprint
from vgcli.core.grounder import Grounder, Question, Ranking, phrase_texts
from vgcli.core.images import Picture
from vgcli.core.pretrained import WEIGHTS, pretrained_folder
from vgcli.core.records import Sentence
from vgcli.core.words import words
from vgcli.features.cache import Features
from vgcli.features.owl import Owl


class ZeroShotGrounder(Grounder):
    def __init__(self, owl: Owl) -> None:
        self.owl = owl

    def precompute(self, questions: Sequence[Question]) -> None:
        self.owl.fill([picture for picture, _ in questions])

    def encode(self, inputs: Sequence[Picture]) -> list[tuple[Picture, Features]]:
        return list(zip(inputs, self.owl.features(inputs), strict=True))

    def ground(
        self,
        images: Sequence[tuple[Picture, Features]],
        sentences: Sequence[Sequence[Sentence]],
        explain: bool = False,
    ) -> list[Ranking]:
        rankings = []
        for (picture, features), asked in zip(images, sentences, strict=True):
            boxes = shares(features["boxes"], picture.size)
            for text in phrase_texts(asked):
                side = ("right" in words(text)) - ("left" in words(text))
                logits = self.owl.logits(features, [text.lower()])[0]
                logits += 0.5 * np.log(area(boxes) + 1e-6) + 2 * side * (
                    boxes[:, 0] + boxes[:, 2] - 1
                )
                rankings.append(Ranking.by_score(features["boxes"], 1 / (1 + np.exp(-logits))))
        return rankings


def zero_shot_grounder(detector: str, runtime: Runtime) -> Grounder:
    return ZeroShotGrounder(Owl(pretrained_folder(detector), runtime))


def zero_shot_fingerprint(detector: str) -> str:
    return fingerprint(file_digest(pretrained_folder(detector) / WEIGHTS))
