import jax
import numpy as np
import optax
import pandas as pd
import pytest
import tinygp
from numpy.testing import assert_allclose

import jaxphase as jp

# Sizes and inputs match those of the tests of transitions, which then share their compilation.
RNG = np.random.default_rng(0)
X = RNG.uniform([-1, 100], [1, 300], size=(102, 2))
NOISE = 0.01 * RNG.normal(size=102)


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
    assert_allclose(fit.log_likelihood, process.log_probability(fit.y), atol=1e-5)
    # A constant with a flat prior is the limit of a constant kernel with a large variance.
    broad = tinygp.GaussianProcess(fit.kernel + tinygp.kernels.Constant(1e5), X, diag=fit.noise)
    expected = broad.condition(fit.y, 1.1 * X, diag=0.0).gp
    ours = fit.posterior().sums(1.1 * X[:, None], np.ones((1, 1)))
    assert_allclose(fit.predict(1.1 * X).mean, expected.loc, atol=1e-6)
    assert_allclose(ours.std, np.sqrt(expected.variance), rtol=1e-3)
    assert (fit.predict(1.1 * X).std >= ours.std).all()


def test_a_line_is_not_pinned_at_the_centroid():
    x = np.linspace(-1, 1, 21)
    line = jp.gp.search(
        x, x + 0.1 * np.random.default_rng(0).normal(size=21), bases=["LIN"], depth=0
    )
    assert_allclose(line.predict(0.0).std, np.sqrt(line.noise.mean() / 21), rtol=0.05)


def test_the_doubt_in_a_period_grows_with_distance():
    x = np.linspace(0, 12, 30)
    y = np.sin(x) + 0.05 * np.random.default_rng(0).normal(size=30)
    wave = jp.gp.search(x, y, bases=["PER"], depth=0)
    # The Cramér-Rao bound on the frequency is σ √(24 / n) / range.
    far = 6 + 40 * np.pi + np.linspace(0, 2 * np.pi, 20)
    prediction = wave.predict(far)
    assert_allclose(prediction.std.max(), 0.05 * np.sqrt(24 / 30) / 12 * 40 * np.pi, rtol=0.5)
    assert (np.abs(prediction.mean - np.sin(far)) < 3 * prediction.std.max()).all()


def test_each_level_adds_a_term_and_the_best_bic_wins(fit):
    assert [len(level.name.split()) for level in fit.levels] == [1, 3, 5, 7]
    assert fit.bic == max(level.bic for level in fit.levels)
    first = fit.levels[0]
    parameters = 4 + (first.name == "RQ")  # a variance, two scales and the noise
    assert_allclose(first.bic, first.log_likelihood - parameters / 2 * np.log(102))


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
    options = {"depth": 0, "bases": [fit.levels[0].name], "max_steps": 300}
    other = jp.gp.search(X, truth(X) + NOISE, optimizer=optax.adam(0.3), **options)
    assert_allclose(other.bic, fit.levels[0].bic, atol=0.5)


def test_error_bars_weigh_the_points_and_set_the_std(fit):
    error, y = np.full(len(X), 0.01), truth(X) + NOISE
    error[::3], y[::3] = 10, y[::3] + 1
    weighed = jp.gp.search(X, y, error=error).predict(X)
    assert_allclose(weighed.mean, truth(X), atol=0.03)
    loose = jp.gp.search(X, truth(X) + NOISE, error=0.1).predict(X)
    assert 5 < np.median(loose.std / fit.predict(X).std) < 15


def test_a_typing_error_gets_its_own_noise_and_copies_of_rows_change_nothing(fit):
    y = truth(X) + NOISE + 3 * (np.arange(len(X)) == 7)
    robust = jp.gp.search(X, y)
    assert robust.roughness.argmax() == 7 and not fit.roughness.any()
    assert_allclose(robust.predict(X).mean, truth(X), atol=0.03)
    assert jp.gp.search(np.vstack([X, X]), np.tile(y, 2)).bic == robust.bic


def test_a_validation_set_picks_the_level_and_can_end_the_search():
    beyond = X + np.array([0, 200])
    fit = jp.gp.search(X, truth(X) + NOISE, depth=None, validation=(beyond, truth(beyond)))
    errors = [level.validation_error for level in fit.levels]
    assert fit.level == np.argmin(errors) == len(errors) - 2 > 0
    misses = fit.predict(beyond).mean - truth(beyond)
    assert_allclose(fit.validation_error, np.sqrt(np.mean(misses**2)), rtol=1e-4)


def test_a_periodic_kernel_repeats_and_a_broken_one_never_wins():
    def wave(x):
        return np.exp(np.sin(2 * np.pi * x / 1.7))

    x, far = np.linspace(0, 6, 30), np.linspace(40, 42, 9)
    broken = tinygp.kernels.Custom(lambda a, b: -1 - (a - b) ** 2)
    fit = jp.gp.search(x, wave(x), bases={"mine": broken, "": "PER"}, depth=0)
    assert fit.name == "PER"
    assert_allclose(fit.predict(far).mean, wave(far), atol=1e-3)


def test_a_users_kernel_is_fitted_in_the_units_of_the_data(tmp_path):
    x, period = np.linspace(100, 220, 16, endpoint=False), np.array([60.0])
    fit = jp.gp.search(x, np.cos(2 * np.pi * x / 60), bases=[tinygp.kernels.Cosine(55.0)], depth=0)
    assert_allclose(fit.kernel.evaluate(0 * period, period), fit.kernel.evaluate(period, period))
    with pytest.raises(ValueError, match=r"built-in.*Cosine"):
        fit.save(tmp_path / "fit.npz")


def test_a_fit_is_loaded_whole(fit, tmp_path):
    fit.save(tmp_path / "fit")
    loaded = jp.gp.load(tmp_path / "fit")
    assert jax.tree.structure(loaded) == jax.tree.structure(fit)
    jax.tree.map(np.testing.assert_array_equal, loaded, fit)
    # Even one fit does not always repeat the last digits of its std.
    assert_allclose(loaded.predict(X).std, fit.predict(X).std, rtol=1e-10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error": -(NOISE**2)}, "error is negative"),
        ({"error": [1, 2]}, "one number, or 102"),
        ({"bases": "RBF"}, "takes a list"),
        ({"bases": ["SE"]}, "one of"),
        ({"bases": ["RBF[T]"]}, "names no input"),
        ({"validation": (X[:, 0], NOISE)}, "have 1 inputs"),
    ],
)
def test_a_bad_option_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        jp.gp.search(X, NOISE, **options)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, NOISE[:5], "a row, and y a number"),
        (X[:3], NOISE[:3], "4 different points"),
        (np.arange(10**5), np.arange(10**5), "up to 5000 points.*thin out"),
        (X, np.ones(102), "nothing to learn"),
        (X, np.r_[NOISE[:-1], np.nan], r"y holds NaN.*\[101\]"),
    ],
)
def test_bad_input_names_its_cause(x, y, message):
    with pytest.raises(ValueError, match=message):
        jp.gp.search(x, y)


@pytest.mark.parametrize("scale", [1e-4, 0.1, 100.0])
def test_a_kernel_that_is_no_covariance_is_refused(scale):
    random = np.random.default_rng(0)
    x = random.uniform(size=(40, 2))
    y = np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1]) + 0.05 * random.normal(size=40)
    with pytest.raises(ValueError, match=r"Matern52 is not positive definite.*L2Distance"):
        jp.gp.search(x, y, bases=[tinygp.kernels.Matern52(scale)])


def test_a_negative_variance_is_not_clamped(monkeypatch):
    for module in "grammar", "greedy_search":
        monkeypatch.setattr(f"jaxphase.gp.{module}.require_positive_definite", lambda *_: None)
    random = np.random.default_rng(0)
    x = random.uniform(size=(40, 2))
    y = np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1]) + 0.05 * random.normal(size=40)
    fit = jp.gp.search(x, y, bases=[tinygp.kernels.Matern52(0.1)], depth=0)
    with pytest.raises(ValueError, match="variance is negative"):
        fit.predict(random.uniform(size=(200, 2)))


def test_y_may_be_a_column():
    x = np.linspace(0, 1, 12)[:, None]
    assert jp.gp.search(x, x**2, error=0 * x).bic == jp.gp.search(x, x[:, 0] ** 2).bic
