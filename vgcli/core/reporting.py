"""Progress and remarks, on standard error."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import Any

from tqdm import tqdm

log = logging.getLogger("vgcli")

LINE_SECONDS = 60  # Between progress lines, where there is no terminal for a bar.


def progress(items: Iterable[Any] | None = None, *, label: str, **options: Any) -> tqdm:
    """A bar with the time left. It shows on a terminal only, and not for the Python API."""
    hidden = None if log.isEnabledFor(logging.INFO) else True
    return tqdm(items, desc=label, disable=hidden, leave=False, dynamic_ncols=True, **options)


def long_progress(items: Iterable[Any], *, label: str, unit: str) -> Iterator[Any]:
    """For work that may take hours: a bar, or where there is no terminal a line now and then."""
    began = last_line = time.monotonic()
    with progress(items, label=label, unit=unit) as bar:
        for done, item in enumerate(bar):
            if bar.disable and done and (now := time.monotonic()) - last_line > LINE_SECONDS:
                last_line, state = now, f"{done:,} {unit}s"
                if isinstance(items, Sized):
                    left = duration((now - began) * (len(items) / done - 1))
                    state = f"{done:,} of {len(items):,} {unit}s, {left} left"
                log.info(f"{label}: {state}")
            yield item


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
