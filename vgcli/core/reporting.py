"""Progress and remarks, on standard error."""

import logging
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

log = logging.getLogger("vgcli")


def progress(items: Iterable[Any] | None = None, *, label: str, **options: Any) -> tqdm:
    """A bar with the time left. It shows on a terminal only, and not for the Python API."""
    hidden = None if log.isEnabledFor(logging.INFO) else True
    return tqdm(items, desc=label, disable=hidden, leave=False, dynamic_ncols=True, **options)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
