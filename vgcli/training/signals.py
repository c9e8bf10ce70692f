"""Ctrl-C and SIGTERM as requests to stop at the next point where the state can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    requested = threading.Event()

    def handle(number: int, _: object) -> None:
        if requested.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt  # A second Ctrl-C doesn't wait.
        requested.set()

    earlier = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield requested
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
