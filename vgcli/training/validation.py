"""Accuracy on the val splits, asked and scored as `eval` does."""

from collections.abc import Callable, Sequence

import torch

from vgcli.core.boxes import rescale
from vgcli.core.processes import World
from vgcli.core.reporting import progress
from vgcli.data.store import Split
from vgcli.models.task import Task


class Validation:
    def __init__(self, task: Task, splits: Sequence[Split], world: World) -> None:
        self.task, self.world = task, world
        samples = [sample for split in splits for sample in split]
        questions = [(sample.picture, task.protocol.sentences(sample)) for sample in samples]
        task.grounder().precompute(questions)
        self.frames = world.share([sample.frame for sample in samples])
        self.questions = world.share(questions)

    def accuracy(self, interrupted: Callable[[], bool]) -> float | None:
        """A percentage, or None with nothing to score. Once `interrupted`, it means nothing."""
        protocol, tally = self.task.protocol, torch.zeros(2, dtype=torch.float64)
        answers = self.task.grounder().answer(self.questions)
        asked = progress(self.questions, label="validating", unit="image")
        for (picture, sentences), frame, rankings in zip(asked, self.frames, answers, strict=True):
            if interrupted():
                break
            phrases = [phrase for sentence in sentences for phrase in sentence.phrases]
            for phrase, ranking in zip(phrases, rankings, strict=True):
                box = rescale(ranking.boxes[:1], picture.size, frame)
                tally += torch.tensor([protocol.hits(protocol.overlaps(box, phrase)).any(), 1])
        hits, count = torch.stack(self.world.gather(tally)).sum(dim=0).tolist()
        return 100 * hits / count if count else None
