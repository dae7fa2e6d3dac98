import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxphase.numerics.hamiltonian_monte_carlo import sample


@pytest.mark.parametrize("seed", range(2))
def test_it_draws_a_gaussian_a_thousand_times_longer_than_wide(seed):
    random = np.random.default_rng(seed)
    whitener = np.linalg.qr(random.normal(size=(8, 8)))[0] * np.geomspace(1, 1e3, 8)

    def potential(point):
        white = point @ whitener
        return white @ white / 2, whitener @ white

    white = sample(potential, np.zeros(8), 1500, random) @ whitener
    assert_allclose(np.cov(white.T), np.eye(8), atol=0.25)


def test_it_draws_the_logarithm_of_a_gamma_variable():
    def potential(point):
        return np.sum(np.exp(point) - 3 * point), np.exp(point) - 3

    draws = np.exp(sample(potential, np.log([3.0, 3.0]), 3000, np.random.default_rng(0)))
    assert_allclose([draws.mean(), draws.var()], 3, rtol=0.1)
