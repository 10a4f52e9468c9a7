"""Keeps Ctrl-C out of the steps that it would break, and remembers one that other code has swallowed.

Python raises KeyboardInterrupt wherever the main thread happens to be. In a write to SQLite, that leaves the
database locked. While Numba hands a random generator to compiled code, it crashes the process. In `__del__` or in a
callback from C, it is printed and forgotten.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

#: A launcher passes on a signal that the terminal has sent to its child too. Signals this close count as one.
_SAME_SIGNAL_SECONDS = 1.0


class InterruptHandler:
    """Takes the place of Python's own handler of SIGINT, and of SIGTERM where that has the same one."""

    def __init__(self) -> None:
        #: When the latest interrupt came, if one has.
        self.received: float | None = None
        self.deferring = False
        self.waiting = False

    def __call__(self, number: int, frame: Any) -> None:
        if self.received is not None and monotonic() - self.received < _SAME_SIGNAL_SECONDS:
            return
        self.received = monotonic()
        if self.waiting or not self.deferring:
            raise KeyboardInterrupt
        self.waiting = True


@contextmanager
def interrupts_watched() -> Iterator[InterruptHandler]:
    """A signal that is ignored, or that the program handles in its own way, is left as it is."""
    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if in_main}
    handler = next(
        (each for each in before.values() if isinstance(each, InterruptHandler)), InterruptHandler()
    )
    replaced = [number for number in before if before[number] is signal.default_int_handler]
    try:
        for number in replaced:
            signal.signal(number, handler)
        yield handler
    finally:
        for number in replaced:
            signal.signal(number, signal.default_int_handler)


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Ctrl-C takes effect at the end of the block, and so does an earlier one that was swallowed.

    A second Ctrl-C acts at once, in case the block hangs.
    """
    with interrupts_watched() as handler:
        nested = handler.deferring
        try:
            handler.deferring = True
            yield
        finally:
            if not nested:
                handler.deferring = handler.waiting = False
                if handler.received is not None and not isinstance(sys.exception(), KeyboardInterrupt):
                    raise KeyboardInterrupt
