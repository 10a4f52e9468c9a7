"""The autoencoder's loss and its training loop (see docs/autoencoder.md for the formulas)."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from imbtk.components.extractors._batches import Batch
from imbtk.components.extractors._network import Network
from imbtk.core.errors import InputError

#: Batches over which the bottleneck's normalisation is fixed once the weights are final.
_SETTLING_BATCHES = 8
_LEAST_MEAN = 1e-4
_THREAD_SETTINGS = threading.Lock()


class Plan(NamedTuple):
    shape: tuple[int, ...]
    hidden_size: int
    n_components: int
    n_steps: int
    divergence_weight: float
    learning_rate: float
    l2_penalty: float
    device: str
    seed: int


class Trained(NamedTuple):
    weights: list[np.ndarray]
    biases: list[np.ndarray]
    reconstruction: np.ndarray
    divergence: np.ndarray


def class_divergence(codes: torch.Tensor) -> torch.Tensor:
    """KL(p‖q) + KL(q‖p) between Bernoulli laws with the two halves' mean activations, averaged over units."""
    p, q = codes.unflatten(0, (2, -1)).mean(1).clamp(_LEAST_MEAN, 1 - _LEAST_MEAN)
    return ((p - q) * (p.logit() - q.logit())).mean()


def train(batches: Iterator[Batch], plan: Plan) -> Trained:
    """Train on batches of values in [0, 1], each half minority and then half majority."""
    device = find_device(plan.device)
    with training_mode(device):
        tensors = ([torch.from_numpy(part).to(device) for part in batch] for batch in batches)
        network = Network(plan.shape, plan.hidden_size, plan.n_components, plan.seed, device)
        network.start_from_mean(next(tensors)[1])
        optimizer = torch.optim.Adam(
            network.parameters(), lr=plan.learning_rate, weight_decay=plan.l2_penalty, fused=True
        )
        curves = []
        for noisy, clean in islice(tensors, plan.n_steps):
            codes = network.encode(noisy)
            logits = network.decode(codes)
            reconstruction = functional.binary_cross_entropy_with_logits(logits, clean.flatten(1))
            divergence = class_divergence(codes)
            # Unbounded, the reward would have no optimum.
            loss = reconstruction - plan.divergence_weight * divergence / (1 + divergence)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            # Kept as tensors: reading a number at each step would make the CPU wait for a GPU.
            curves.append(torch.stack([reconstruction, divergence]).detach())
        weights, biases = network.export([clean for _, clean in islice(tensors, _SETTLING_BATCHES)])
        return Trained(weights, biases, *np.array(torch.stack(curves).T.tolist()))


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
