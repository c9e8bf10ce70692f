"""What a reader is told besides its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vgcli.core.boxes import BoxFormat
from vgcli.data.manifest import Benchmark


@dataclass(frozen=True)
class Request:
    benchmark: Benchmark | None = None
    collection: str | None = None
    splits: Sequence[str] = ()
    """A reader may skip the others."""
    box_format: BoxFormat | None = None
    columns: Mapping[str, str] = field(default_factory=dict)

    def wants(self, split: str) -> bool:
        return not self.splits or split in self.splits
