"""The autoencoder's layers in PyTorch.

They are bare tensors, because building a `torch.nn` layer draws from the global random generator.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from imbtk.components.extractors._encoder import KERNEL, PADDING, STRIDE, convolved_size

CHANNELS = (8, 16, 32)
_EPSILON = 1e-5


class Layer(NamedTuple):
    #: (outputs, inputs), or for a convolution (channel out, channel in, row, column).
    weight: torch.Tensor
    bias: torch.Tensor


class Network:
    """An encoder and a dense decoder for rows of one shape: (columns,) or (height, width, channels)."""

    def __init__(
        self, shape: tuple[int, ...], hidden: int, n_components: int, seed: int, device: torch.device
    ) -> None:
        # Drawn on the CPU and then moved, so that every device starts from the same weights.
        generator = torch.Generator().manual_seed(seed)

        def layer(*size: int) -> Layer:
            bound = 1 / math.sqrt(math.prod(size[1:]))
            weight = torch.empty(size, dtype=torch.float32, device="cpu")
            weight = weight.uniform_(-bound, bound, generator=generator).to(device)
            return Layer(weight.requires_grad_(), weight.new_zeros(size[0]).requires_grad_())

        self.convolutions = []
        n_inputs = n_outputs = math.prod(shape)
        if len(shape) == 3:
            height, width, depth = shape
            for channels in CHANNELS:
                self.convolutions.append(layer(channels, depth, KERNEL, KERNEL))
                height, width, depth = convolved_size(height), convolved_size(width), channels
            n_inputs = height * width * depth
        self.hidden, self.bottleneck = layer(hidden, n_inputs), layer(n_components, hidden)
        self.decoder = [layer(hidden, n_components), layer(n_outputs, hidden)]

    def parameters(self) -> list[torch.Tensor]:
        layers = [*self.convolutions, self.hidden, self.bottleneck, *self.decoder]
        return [tensor for layer in layers for tensor in layer]

    @torch.no_grad()
    def start_from_mean(self, batch: torch.Tensor) -> None:
        """Make the decoder begin at the mean row, which would otherwise take most of a short training."""
        self.decoder[-1].bias.copy_(batch.flatten(1).mean(0).logit(eps=0.01))

    def encode(self, batch: torch.Tensor) -> torch.Tensor:
        """The bottleneck's activations, normalised over this batch before the sigmoid."""
        inputs = self._bottleneck_inputs(batch)
        return torch.sigmoid(functional.batch_norm(inputs, None, None, training=True, eps=_EPSILON))

    def decode(self, codes: torch.Tensor) -> torch.Tensor:
        """The logits of the rebuilt rows, flat."""
        first, last = self.decoder
        return functional.linear(functional.linear(codes - 0.5, *first).relu(), *last)

    @torch.no_grad()
    def export(self, batches: list[torch.Tensor]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The encoder's weights and biases for NumPy, with the normalisation over `batches` folded in."""
        inputs = torch.cat([self._bottleneck_inputs(batch) for batch in batches])
        scale = torch.rsqrt(inputs.var(0, correction=0) + _EPSILON)
        weight, bias = self.bottleneck
        folded = Layer(weight * scale[:, None], (bias - inputs.mean(0)) * scale)
        layers = [*self.convolutions, self.hidden, folded]
        weights = [w.permute(2, 3, 1, 0) if w.ndim == 4 else w.T for w, _ in layers]
        return [_as_array(w) for w in weights], [_as_array(b) for _, b in layers]

    def _bottleneck_inputs(self, values: torch.Tensor) -> torch.Tensor:
        if self.convolutions:
            values = values.permute(0, 3, 1, 2)
            for layer in self.convolutions:
                values = functional.conv2d(values, *layer, stride=STRIDE, padding=PADDING).relu()
            values = values.permute(0, 2, 3, 1).flatten(1)
        return functional.linear(functional.linear(values, *self.hidden).relu(), *self.bottleneck)


def _as_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy(order="C")
