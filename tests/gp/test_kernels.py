import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxphase.gp.kernels import BASES, Fold, base_kernel
from jaxphase.gp.likelihood import evaluate

UNIT = np.zeros(4)


@pytest.mark.parametrize(
    ("name", "value"), [("LIN", 5), ("RBF", np.exp(-1)), ("MAT", 0.31728336), ("RQ", 0.5)]
)
def test_closed_forms_in_two_dimensions(name, value):
    kernel = base_kernel(BASES.index(name), UNIT)
    assert_allclose(kernel.evaluate(np.ones(2), np.full(2, 2.0)), value, rtol=1e-7)


def test_the_curvature_of_matern_at_coincident_points():
    kernel = base_kernel(BASES.index("MAT"), UNIT)
    assert_allclose(jax.hessian(kernel.evaluate)(np.ones(2), np.ones(2)), -5 / 3 * np.eye(2))


def test_a_fold_is_named_as_it_is_computed():
    fold = Fold(4, np.array([2, 1, 0, 3]), np.array([0, 0, 1, 0], bool), np.zeros((4, 4)), 0.0)
    assert fold.name() == "(MAT + RBF) * LIN + RQ"
    expected = (0.31728336 + np.exp(-1)) * 5 + 0.5
    assert_allclose(fold.kernel().evaluate(np.ones(2), np.full(2, 2.0)), expected, rtol=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_the_closed_form_gradient_of_any_fold(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(20, 2)), rng.normal(size=20)
    multiplies = np.r_[False, rng.random(3) < 0.5]
    fold = Fold(1 + seed % 4, rng.permutation(4), multiplies, rng.normal(size=(4, 4)) / 2, -2.0)
    direction = rng.normal(size=17) * np.append(fold.free(), True)

    def moved(step):
        parameters = fold.parameters + step * direction[:-1].reshape(4, 4)
        other = fold._replace(parameters=parameters, log_noise=-2.0 + step * direction[-1])
        return jax.jit(evaluate)(other, x, y)

    slope = (moved(1e-5).value - moved(-1e-5).value) / 2e-5
    assert_allclose(moved(0.0).gradient @ direction, slope, rtol=1e-6)
