"""Frozen encoders, which give the same features whether or not they come from the cache."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

from vgcli.core.devices import Runtime
from vgcli.core.parallel import batched, prefetched
from vgcli.core.reporting import log, progress
from vgcli.features.cache import FeatureCache, Features, rounded


class Keyed(Protocol):
    @property
    def key(self) -> str | None: ...


Item = TypeVar("Item", bound=Keyed)


class FrozenEncoder(ABC, Generic[Item]):
    """Subclasses say how to `preprocess` and `compute`, and this class adds the cache."""

    name: str
    unit = "image"

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The weights' digest, and all else that sways the features."""

    @abstractmethod
    def preprocess(self, item: Item) -> Any:
        """The network's input. It runs in threads, ahead of `compute`."""

    @abstractmethod
    def compute(self, inputs: Sequence[Any]) -> list[Features]: ...

    @property
    def batch_size(self) -> int:
        return self.runtime.images_per_batch

    @cached_property
    def cache(self) -> FeatureCache:
        origin = {"extractor": self.name, "precision": self.runtime.precision}
        return FeatureCache(origin | self.settings())

    def features(self, items: Sequence[Item]) -> list[Features]:
        """Read what is cached, and compute the rest without keeping it."""
        keys = [item.key if item.key and item.key in self.cache else None for item in items]
        computed = self._computed([item for item, key in zip(items, keys, strict=True) if not key])
        return [self.cache[key] if key else next(computed) for key in keys]

    def missing(self, items: Sequence[Item]) -> list[Item]:
        self.cache.refresh()
        by_key = {item.key: item for item in items if item.key and item.key not in self.cache}
        return list(by_key.values())

    def fill(self, items: Sequence[Item]) -> int:
        """Compute and keep what the cache lacks. Return how many items that was."""
        if not (missing := self.missing(items)):
            return 0
        log.info(f"Computing {self.name} features for {len(missing):,} {self.unit}s, once.")
        keys = progress([str(item.key) for item in missing], label=self.name, unit=self.unit)
        return self.cache.add(zip(keys, self._computed(missing), strict=True))

    def _computed(self, items: Sequence[Item]) -> Iterator[Features]:
        for inputs in batched(prefetched(self.preprocess, items), self.batch_size):
            with self.runtime.inference():
                computed = self.compute(inputs)
            yield from map(rounded, computed)
