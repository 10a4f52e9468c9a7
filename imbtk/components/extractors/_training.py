"""The autoencoder's loss and its training loop (see docs/autoencoder.md for the formulas)."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from imbtk.components.extractors._batches import Batch
from imbtk.components.extractors._network import Network
from imbtk.components.extractors._runtime import find_device, training_mode

#: Batches over which the bottleneck's normalisation is fixed once the weights are final.
_SETTLING_BATCHES = 8
_LEAST_MEAN = 1e-4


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
