"""Where and how PyTorch runs during a fit, without a change that the caller could see."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

from imbtk.core.errors import InputError

_THREAD_SETTINGS = threading.Lock()


def find_device(name: str) -> torch.device:
    """The device that "auto", "cpu", "cuda" or "cuda:N" means on this machine."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name != "cpu" and int(name.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device is {name!r}, but PyTorch finds {torch.cuda.device_count()} CUDA devices. "
            "Use 'auto' or 'cpu'."
        )
    return torch.device(name)


@contextmanager
def training_mode(device: torch.device) -> Iterator[None]:
    """Gradients on, full precision and one CPU thread, for the calling thread only.

    Sums are split among threads, so their number would change the result.
    """
    before = _swap_thread_count(1)
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device.type, enabled=False):
            yield
    finally:
        _swap_thread_count(before)


def _swap_thread_count(count: int) -> int:
    # `set_num_threads` sets the calling thread's count, and also the one that new threads start with.
    # Only another thread can read the second, or put it back without undoing the first.
    with _THREAD_SETTINGS:
        before, for_new_threads = torch.get_num_threads(), _in_new_thread(torch.get_num_threads)
        if count != before:
            torch.set_num_threads(count)
            _in_new_thread(torch.set_num_threads, for_new_threads)
    return before


def _in_new_thread(function: Callable[..., Any], *args: int) -> Any:
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()
