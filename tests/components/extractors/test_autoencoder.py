import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from imbtk.core import registry
from imbtk.errors import FitError, InputError
from imbtk.extractors import DivergenceAutoencoder

torch = pytest.importorskip("torch")


def quick(**params):
    return DivergenceAutoencoder(
        **{"n_components": 4, "hidden_size": 8, "n_steps": 3, "random_state": 0} | params
    )


def images(*shape):
    return np.random.default_rng(0).integers(256, size=(40, *shape), dtype=np.uint8), np.arange(40) < 6


@parametrize_with_checks([quick()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_noise_scores_near_chance_only_when_fitted_inside_each_fold():
    X, y = np.random.default_rng(0).normal(size=(400, 150)), np.arange(400) < 60
    extractor, classifier = DivergenceAutoencoder(random_state=0, n_steps=120), LogisticRegression()

    def near_chance(auc):
        return abs(auc - 0.5) < 0.12  # three standard errors for 60 rows against 340

    inside = cross_val_score(make_pipeline(extractor, classifier), X, y, cv=3, scoring="roc_auc").mean()
    before = cross_val_score(classifier, extractor.fit_transform(X, y), y, cv=3, scoring="roc_auc").mean()
    assert near_chance(inside)
    assert not near_chance(before)
    assert before > 0.9


def test_features_tell_unseen_bars_apart_by_their_direction():
    rng = np.random.default_rng(0)
    X, upright = rng.random((240, 10, 10)) / 2, np.arange(240) % 6 == 0
    X[np.arange(240), rng.integers(2, 8, 240)] = 1
    X[upright] = X[upright].transpose(0, 2, 1)
    extractor = DivergenceAutoencoder(8, (10, 10), 0, n_steps=60)
    model = make_pipeline(extractor, LogisticRegression()).fit(X[:120], upright[:120])
    assert model.score(X[120:], upright[120:]) > 0.97


def test_reconstruction_falls_and_the_reward_raises_the_divergence(signal):
    rewarded, plain = (
        DivergenceAutoencoder(8, random_state=0, n_steps=80, divergence_weight=weight).fit(*signal)
        for weight in ("auto", 0)
    )
    assert rewarded.reconstruction_curve_.shape == rewarded.divergence_curve_.shape == (80,)
    assert rewarded.reconstruction_curve_[-10:].mean() < rewarded.reconstruction_curve_[:10].mean()
    assert rewarded.divergence_curve_[-10:].mean() > 2 * rewarded.divergence_curve_[0]
    assert rewarded.divergence_curve_[-10:].mean() > 2 * plain.divergence_curve_[-10:].mean()


@pytest.mark.parametrize(("n_minority", "n_steps"), [(5, 60), (5000, 500)])
def test_training_length_follows_the_minority_up_to_a_cap(n_minority, n_steps):
    rows = np.arange(20_000)
    assert len(quick(n_steps="auto").fit(rows[:, None], rows < n_minority).divergence_curve_) == n_steps


@pytest.mark.parametrize("shape", [(8, 8), (5, 11), (7, 6, 3), (6, 6, 1), (1, 1)])
def test_images_and_rows_of_pixels_give_the_same_features(shape):
    X, y = images(*shape)
    rows = pd.DataFrame(X.reshape(40, -1))
    features = quick(image_shape=shape).fit_transform(X, y)
    assert features.shape == (40, 4)
    np.testing.assert_array_equal(quick(image_shape=list(shape)).fit_transform(rows, y), features)


@pytest.mark.parametrize("labels", [("a", "b"), ("b", "a"), (7, -1)])
def test_the_rarer_label_is_the_minority_whatever_its_name(noise, labels):
    X, y = noise
    np.testing.assert_array_equal(quick().fit_transform(X, np.array(labels)[y]), quick().fit_transform(X, y))


def test_units_constant_columns_and_far_values_do_no_harm(noise):
    X, y = np.column_stack([noise[0], np.full(500, 3.0)]), noise[1]
    fitted = quick().fit(X, y)
    np.testing.assert_allclose(quick().fit_transform(X * 1e6 + 1e9, y), fitted.transform(X), atol=1e-4)
    np.testing.assert_array_equal(fitted.transform(np.full((1, 6), 1e300)), fitted.transform([X.max(0)]))


def test_chunks_do_not_change_the_features():
    X, y = images(64, 64)
    fitted = quick(image_shape=(64, 64), n_steps=1).fit(X, y)
    np.testing.assert_allclose(fitted.transform(X), [fitted.transform(x[None])[0] for x in X], atol=1e-4)


def test_one_seed_gives_one_result_in_any_threads():
    X, y = images(16, 16)
    models = [quick(image_shape=(16, 16), hidden_size=128, random_state=seed) for seed in range(3)]
    alone = [clone(model).fit_transform(X, y) for model in models]
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_array_equal(list(pool.map(lambda model: model.fit_transform(X, y), models)), alone)
    assert not np.allclose(alone[0], alone[1])


@pytest.mark.parametrize("random_state", [None, 0])
def test_the_callers_random_state_and_threads_are_left_alone(noise, random_state):
    def state():
        with ThreadPoolExecutor(1) as pool:
            threads = torch.get_num_threads(), pool.submit(torch.get_num_threads).result()
        return threads, torch.get_rng_state().numpy(), np.random.get_state()

    original = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        before = state()
        quick(random_state=random_state).fit(*noise)
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda _: quick(random_state=random_state).fit(*noise), range(6)))
        np.testing.assert_equal(state(), before)
    finally:
        torch.set_num_threads(original)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_the_callers_torch_mode_does_not_reach_the_fit(noise, mode):
    with mode():
        features = quick(device="cpu").fit_transform(*noise)
    np.testing.assert_array_equal(features, quick(device="cpu").fit_transform(*noise))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_training_on_a_gpu_follows_training_on_the_cpu():
    X, y = images(8, 8)
    state = torch.cuda.get_rng_state()
    gpu, cpu = (quick(image_shape=(8, 8), device=device).fit(X, y) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(gpu.reconstruction_curve_, cpu.reconstruction_curve_, rtol=0.01)
    assert gpu.transform(X).shape == (40, 4)
    assert torch.equal(torch.cuda.get_rng_state(), state)


WITHOUT_TORCH = """
import json, sys

class NoTorch:
    def find_spec(self, name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'", name=name)

sys.meta_path.insert(0, NoTorch())
import numpy as np
from imbtk.errors import ComponentError
from imbtk.extractors import DivergenceAutoencoder

params, state, X = json.load(sys.stdin, object_hook=lambda d: np.array(*d.values()) if "dtype" in d else d)
model = DivergenceAutoencoder(**params)
vars(model).update(state)
try:
    DivergenceAutoencoder().fit([[0], [1]], [0, 1])
except ComponentError as error:
    print(json.dumps([model.transform(X).tolist(), str(error)]))
"""


@pytest.mark.system
def test_without_torch_plain_state_transforms_and_fit_gives_the_install_command():
    X, y = images(6, 5)
    fitted = quick(image_shape=(6, 5)).fit(X, y)
    state = {name: value for name, value in vars(fitted).items() if name.endswith("_")}
    stored = json.dumps(
        [fitted.get_params(), state, X], default=lambda a: {"values": a.tolist(), "dtype": str(a.dtype)}
    )
    command = [sys.executable, "-c", WITHOUT_TORCH]
    features, message = json.loads(subprocess.check_output(command, input=stored, text=True))
    np.testing.assert_allclose(features, fitted.transform(X), atol=1e-6)
    assert 'pip install ".[torch]" in a checkout of imbtk' in message


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_components", 0),
        ("n_components", "auto"),
        ("hidden_size", 2.5),
        ("n_steps", None),
        ("batch_size", 1),
        ("divergence_weight", -0.1),
        ("learning_rate", 0),
        ("l2_penalty", float("nan")),
        ("pixel_power", True),
        ("augment", "no"),
        ("device", "gpu"),
        ("device", "cuda:99"),
        ("random_state", -1),
        ("image_shape", 5),
        ("image_shape", (5, 0)),
        ("image_shape", (2, 3)),
    ],
)
def test_a_bad_parameter_is_named_with_its_value(noise, name, value):
    with pytest.raises(InputError, match=name) as raised:
        quick(**{name: value}).fit(*noise)
    assert repr(value) in str(raised.value)


@pytest.mark.parametrize("image_shape", [None, (6, 4)])
def test_images_of_another_shape_are_refused(image_shape):
    with pytest.raises(InputError, match=r"images of shape \(4, 6\)"):
        quick(image_shape=image_shape).fit(*images(4, 6))


@pytest.mark.parametrize("n_classes", [1, 3])
def test_it_needs_two_classes(noise, n_classes):
    with pytest.raises(InputError, match=f"two classes.*got {n_classes} class"):
        quick().fit(noise[0], np.arange(500) % n_classes)


def test_training_that_diverges_is_reported(noise):
    with pytest.raises(FitError, match="learning_rate"):
        quick(learning_rate=1e30).fit(*noise)


def test_the_search_space_holds_the_defaults():
    component = registry.find("extractor", "divergence_autoencoder")
    assert component.cls is DivergenceAutoencoder
    for name, values in component.declaration.search_space.items():
        assert component.default_params()[name] in values.choices
