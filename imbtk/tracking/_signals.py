"""Lets a write to the store end before Ctrl-C takes effect."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """A write cut in half keeps SQLite locked, and the run could then not be marked as interrupted.

    A second Ctrl-C acts at once, in case the write hangs.
    """
    in_main = threading.current_thread() is threading.main_thread()
    stops = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    held = [number for number in stops if signal.getsignal(number) is signal.default_int_handler]
    received: list[int] = []

    def note(number: int, frame: Any) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    for number in held:
        signal.signal(number, note)
    try:
        yield
    finally:
        for number in held:
            signal.signal(number, signal.default_int_handler)
        if received:
            raise KeyboardInterrupt
