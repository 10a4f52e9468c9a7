"""The divergence autoencoder as a scikit-learn transformer."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import ClassifierTags, Tags, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from imbtk.components.base import check_choice, check_number
from imbtk.components.extractors import _checks
from imbtk.components.extractors._batches import Batch, augmented, balanced_batches
from imbtk.components.extractors._encoder import encode
from imbtk.core.errors import ComponentError, FitError, InputError

#: Inputs encoded at a time. Small enough that a chunk's layers stay in the processor's cache.
_CHUNK_VALUES = 2**16
_MOST_STEPS = 500


@dataclass(eq=False, repr=False)
class DivergenceAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """An autoencoder that rebuilds its input and pushes two classes apart in its bottleneck.

    The bottleneck's activations are the features. It learns from the labels, so fit it inside each
    fold. Fitting needs PyTorch; transforming needs only NumPy.

    Parameters
    ----------
    n_components : int
        Units in the bottleneck, which is the number of features.
    image_shape : (height, width) or (height, width, channels), optional
        Makes the encoder convolutional. X is then an array of such images, or their flattened rows.
    random_state : int, optional
        The seed of the initial weights and of the batches.
    divergence_weight : float or "auto"
        γ, the reward for the divergence between the classes. With 0 it is a plain autoencoder.
        "auto" is 0.05 for tables and 0.5 for images.
    hidden_size : int
        Units in the dense layer on each side of the bottleneck.
    n_steps : int or "auto"
        Training batches. "auto" is 40 and 4 more for each minority row, and at most 500.
    batch_size : int
        Rows in a batch, half from each class. An odd number is rounded down.
    learning_rate : float
        Adam's step size.
    l2_penalty : float
        The loss gains this times half the sum of the squared parameters.
    augment : bool
        Whether training images get random shifts, changes of brightness and noise. Tables ignore it.
    pixel_power : float
        Scaled pixels are raised to this power. Below 1 it brings out dark detail. Tables ignore it.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        Where to train. "auto" takes CUDA when there is one.

    Attributes
    ----------
    reconstruction_curve_, divergence_curve_ : ndarray of shape (n_steps,)
        The cross-entropy and the divergence on each training batch.
    weights_, biases_ : list of ndarray
        The encoder's layers.
    offset_, scale_ : ndarray
        ``(X - offset_) * scale_`` lies in [0, 1] for the training rows.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from imbtk.extractors import DivergenceAutoencoder
    >>> digits = load_digits()
    >>> encoder = DivergenceAutoencoder(12, image_shape=(8, 8), random_state=0, n_steps=20)
    >>> encoder.fit(digits.images, digits.target == 8).transform(digits.images).shape
    (1797, 12)
    """

    n_components: int = 64
    image_shape: tuple[int, ...] | list[int] | None = None
    random_state: Any = None
    _: KW_ONLY
    divergence_weight: float | Literal["auto"] = "auto"
    hidden_size: int = 128
    n_steps: int | Literal["auto"] = "auto"
    batch_size: int = 64
    learning_rate: float = 0.003
    l2_penalty: float = 1e-6
    augment: bool = True
    pixel_power: float = 0.5
    device: str = "auto"

    def fit(self, X: Any, y: Any) -> Self:
        """Train on rows with two labels, of which the rarer is the minority."""
        self._check_params()
        rng = _checks.generator_of(self.random_state)
        try:
            from imbtk.components.extractors._training import Plan, train
        except ModuleNotFoundError as error:
            raise ComponentError(
                f'The divergence autoencoder needs torch ({error}). Run pip install ".[torch]" '
                "in a checkout of imbtk."
            ) from error

        X, y = validate_data(self, self._flatten(X), y)
        shape, minority = self._row_shape(), _checks.minority_of(y)
        # All pixels share one scale, as they share the kernels.
        axis = 0 if self.image_shape is None else None
        low, high = (np.atleast_1d(end).astype(np.float64) for end in (X.min(axis), X.max(axis)))
        self.offset_, self.scale_ = low, 1 / np.where(high > low, high - low, np.inf)

        plan = Plan(
            shape=shape,
            hidden_size=int(self.hidden_size),
            n_components=int(self.n_components),
            n_steps=self._n_steps(int(minority.sum())),
            divergence_weight=self._divergence_weight(),
            learning_rate=float(self.learning_rate),
            l2_penalty=float(self.l2_penalty),
            device=self.device,
            seed=int(rng.integers(2**63)),
        )
        trained = train(self._batches(X, minority, rng), plan)
        if not all(np.isfinite(array).all() for array in trained.weights + trained.biases):
            raise FitError(
                f"The autoencoder's training diverged. Lower learning_rate from {self.learning_rate}."
            )
        self.weights_, self.biases_, self.reconstruction_curve_, self.divergence_curve_ = trained
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The bottleneck's activations, between 0 and 1, as float32."""
        check_is_fitted(self, "weights_")
        X = validate_data(self, self._flatten(X), reset=False)
        features = np.empty((len(X), self._n_features_out), dtype=np.float32)
        for rows in gen_batches(len(X), max(1, _CHUNK_VALUES // max(X.shape[1], self.hidden_size))):
            features[rows] = encode(self._scaled(X[rows]), self.weights_, self.biases_)
        return features

    @property
    def _n_features_out(self) -> int:
        return len(self.biases_[-1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        tags.input_tags.three_d_array = self.image_shape is not None
        # scikit-learn has no other tag that says "y has two classes".
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags

    def _check_params(self) -> None:
        for name, least in {"n_components": 1, "hidden_size": 1, "batch_size": 2, "n_steps": 1}.items():
            check_number(name, getattr(self, name), least, whole=True, auto=name == "n_steps")
        check_number("divergence_weight", self.divergence_weight, 0, auto=True)
        check_number("l2_penalty", self.l2_penalty, 0)
        check_number("learning_rate", self.learning_rate, 1e-12)
        check_number("pixel_power", self.pixel_power, 1e-12)
        check_choice("augment", self.augment, True, False)
        _checks.check_device(self.device)

    def _n_steps(self, n_minority: int) -> int:
        # A few minority rows are soon memorised; more of them repay longer training.
        return min(40 + 4 * n_minority, _MOST_STEPS) if self.n_steps == "auto" else int(self.n_steps)

    def _divergence_weight(self) -> float:
        if self.divergence_weight != "auto":
            return float(self.divergence_weight)
        # Nothing augments a table's rows, so a large reward would only memorise them.
        return 0.05 if self.image_shape is None else 0.5

    def _flatten(self, X: Any) -> Any:
        """An array of images as rows of pixels; any other X as it is."""
        shape = _checks.image_shape_of(self.image_shape)
        given = np.shape(X) if hasattr(X, "shape") else np.asarray(X).shape
        if len(given) <= 2:
            return X
        if shape not in (given[1:], (*given[1:], 1)):
            raise InputError(
                f"X holds images of shape {given[1:]}, and image_shape is {self.image_shape!r}. "
                "Set it to their (height, width) or (height, width, channels)."
            )
        return np.reshape(X, (given[0], math.prod(given[1:])))

    def _row_shape(self) -> tuple[int, ...]:
        shape = _checks.image_shape_of(self.image_shape) or (self.n_features_in_,)
        if math.prod(shape) != self.n_features_in_:
            raise InputError(
                f"image_shape is {self.image_shape!r}, which needs {math.prod(shape)} columns; "
                f"X has {self.n_features_in_}."
            )
        return shape

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        scaled = np.clip((rows - self.offset_) * self.scale_, 0, 1).astype(np.float32)
        if self.image_shape is not None:
            scaled **= float(self.pixel_power)
        return scaled.reshape(len(rows), *self._row_shape())

    def _batches(self, X: np.ndarray, minority: np.ndarray, rng: np.random.Generator) -> Iterator[Batch]:
        for rows in balanced_batches(minority, int(self.batch_size) // 2, rng):
            batch = self._scaled(X[rows])
            yield augmented(batch, rng) if self.augment and self.image_shape is not None else (batch, batch)
