"""The two rules by which published scores are counted."""

from dataclasses import dataclass, replace

import numpy as np

from vgcli.core.boxes import Boxes, enclose, iou
from vgcli.core.errors import unknown
from vgcli.core.records import Phrase, Sample, Sentence


@dataclass(frozen=True)
class Protocol:
    name: str
    merged: bool

    def sentences(self, sample: Sample) -> list[Sentence]:
        """What the model reads: each phrase alone, or whole captions with their phrases' spans."""
        if not self.merged:
            return [sentence for sentence in sample.sentences if sentence.phrases]
        return [
            Sentence(text := sentence.words_of(phrase), (replace(phrase, span=(0, len(text))),))
            for sentence in sample.sentences
            for phrase in sentence.phrases
        ]

    def targets(self, phrase: Phrase) -> Boxes:
        """The boxes of which an answer has to match one."""
        if self.merged:
            return enclose(phrase.boxes)
        return phrase.boxes if phrase.namesakes is None else phrase.namesakes

    def overlaps(self, boxes: Boxes, phrase: Phrase) -> np.ndarray:
        """Each box's IoU with the target that it matches best."""
        return iou(boxes, self.targets(phrase)).max(axis=1)

    def hits(self, overlaps: np.ndarray, threshold: float = 0.5) -> np.ndarray:
        return overlaps > threshold if self.merged else overlaps >= threshold


MERGED_BOX = Protocol("merged-box", merged=True)
"""TransCP's: IoU > 0.5 with the box around all of the phrase's boxes."""
ANY_BOX = Protocol("any-box", merged=False)
"""Contextual Grounding's: IoU ≥ 0.5 with any one of them."""
PROTOCOLS = {protocol.name: protocol for protocol in (MERGED_BOX, ANY_BOX)}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise unknown("protocol", name, PROTOCOLS)
    return PROTOCOLS[name]
