import math

import numpy as np
import pytest

from imbtk.components.extractors._encoder import encode

torch = pytest.importorskip("torch")

from imbtk.components.extractors._network import Network  # noqa: E402
from imbtk.components.extractors._training import class_divergence  # noqa: E402


@pytest.mark.parametrize("shape", [(7,), (28, 28, 1), (9, 20, 3), (1, 2, 1)])
def test_numpy_gives_torchs_forward_pass(shape):
    rng = np.random.default_rng(0)
    network = Network(shape, hidden=16, n_components=5, seed=0, device=torch.device("cpu"))
    for parameter in network.parameters():  # biases start at zero, which would hide a lost one
        parameter.data += torch.from_numpy(rng.normal(0, 0.1, parameter.shape).astype(np.float32))
    rows = rng.random((30, *shape), dtype=np.float32)
    batch = torch.from_numpy(rows)
    expected = network.encode(batch).detach().numpy()
    assert expected.std(0).min() > 0.01  # far above the tolerance, so equal rows cannot pass
    np.testing.assert_allclose(encode(rows, *network.export([batch[:10], batch[10:]])), expected, atol=1e-4)


def test_divergence_of_known_means():
    # The first unit's class means are 0.8 and 0.2, so each KL is 0.6 ln 4. The second unit's are equal.
    codes = torch.tensor([[0.9, 0.4], [0.7, 0.6], [0.1, 0.5], [0.3, 0.5]])
    assert class_divergence(codes).item() == pytest.approx(2 * 0.6 * math.log(4) / 2, rel=1e-5)


def test_divergence_of_saturated_units_is_finite():
    assert class_divergence(torch.tensor([[1.0], [0.0]])).isfinite()
