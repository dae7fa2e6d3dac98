import jax
import numpy as np
import optax
import pandas as pd
import pytest
import tinygp
from numpy.testing import assert_allclose

import jaxphase as jp

RNG = np.random.default_rng(0)
X = RNG.uniform([-1, 100], [1, 300], size=(60, 2))
NOISE = 0.01 * RNG.normal(size=60)


def truth(x):
    return 5 + np.sin(3 * x[..., 0]) * x[..., 1] / 100


@pytest.fixture(scope="module")
def fit():
    return jp.gp.search({"a": X[:, 0], "b": X[:, 1]}, truth(X) + NOISE)


def test_it_extrapolates_within_its_error_bars_and_finds_the_noise(fit):
    beyond = np.column_stack([np.linspace(-0.9, 0.9, 20), np.full(20, 450)])
    prediction = fit.predict(beyond)
    assert prediction.std.max() < 0.1
    assert (np.abs(prediction.mean - truth(beyond)) < 3 * prediction.std).all()
    assert_allclose(np.sqrt(fit.noise), 0.01, rtol=0.25)


def test_the_kernel_is_tinygp_in_the_units_of_the_data(fit):
    process = tinygp.GaussianProcess(fit.kernel, X, diag=fit.noise, mean=fit.y.mean())
    log_likelihood, posterior = process.condition(fit.y, 1.1 * X, diag=0.0)
    assert_allclose(fit.log_likelihood, log_likelihood, atol=1e-5)
    assert_allclose(fit.predict(1.1 * X).mean, posterior.loc, atol=1e-6)
    assert_allclose(fit.predict(1.1 * X).std, np.sqrt(posterior.variance), rtol=1e-3)


def test_each_level_adds_a_term_and_the_best_bic_wins(fit):
    assert [len(level.name.split()) for level in fit.levels] == [1, 3, 5, 7]
    assert fit.bic == max(level.bic for level in fit.levels)
    first = fit.levels[0]
    parameters = 4 + (first.name == "RQ")  # a variance, two scales and the noise
    assert_allclose(first.bic, first.log_likelihood - parameters / 2 * np.log(60))


def test_other_units_give_the_same_fit_and_compile_nothing(fit, compilations):
    before = len(compilations)
    scaled = jp.gp.search(X * [1e-6, 1e3] + 7, 1e8 * (truth(X) + NOISE))
    assert len(compilations) == before
    ours, theirs = fit.predict(X), scaled.predict(X * [1e-6, 1e3] + 7)
    assert_allclose(theirs.mean / 1e8, ours.mean, atol=1e-3)
    assert_allclose(theirs.std / 1e8, ours.std, rtol=0.05)


def test_columns_go_by_name_and_broadcast(fit):
    assert_allclose(
        fit.predict(pd.DataFrame({"b": X[:, 1], "a": X[:, 0]})).mean, fit.predict(X).mean
    )
    assert fit.predict({"a": np.zeros((3, 1)), "b": np.ones(4)}).mean.shape == (3, 4)
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        fit.predict({"a": 0.0})
    with pytest.raises(ValueError, match="2 inputs"):
        fit.predict(np.zeros((4, 3)))


def test_predictions_differentiate(fit):
    slope = jax.jit(jax.grad(lambda a: fit.predict({"a": a, "b": 200.0}).mean))(0.2)
    assert_allclose(slope, 6 * np.cos(0.6), rtol=0.02)


def test_another_optimizer_reaches_the_same_likelihood(fit):
    other = jp.gp.search(X, truth(X) + NOISE, depth=0, optimizer=optax.lbfgs(), max_steps=200)
    assert_allclose(other.bic, fit.levels[0].bic, atol=0.5)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, NOISE[:5], "a row, and y a number"),
        (X[:3], NOISE[:3], "5 to 5000 points"),
        (np.zeros(10**6), np.zeros(10**6), "thin out"),
        (X, np.ones(60), "nothing to learn"),
        (X, np.r_[NOISE[:-1], np.nan], r"y holds NaN.*\[59\]"),
    ],
)
def test_bad_input_names_its_cause(x, y, message):
    with pytest.raises(ValueError, match=message):
        jp.gp.search(x, y)
