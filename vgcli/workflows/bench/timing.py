"""Timing work fairly on a machine whose speed drifts."""

import time
from collections.abc import Callable, Sequence
from statistics import median

import torch

Work = Callable[[], object]


def seconds_in_turn(works: Sequence[Work], repeats: int, device: torch.device) -> list[list[float]]:
    """Each work's times. They take turns, so that a slow minute falls on all of them."""
    rounds = [[_seconds(work, device) for work in works] for _ in range(repeats)]
    return [list(times) for times in zip(*rounds, strict=True)]


def summary(name: str, values: Sequence[float]) -> dict[str, float | list[float]]:
    return {name: median(values), f"{name}_range": [min(values), max(values)]}


def _seconds(work: Work, device: torch.device) -> float:
    began = time.perf_counter()
    work()
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return time.perf_counter() - began
