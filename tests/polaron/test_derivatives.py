"""A given space under JAX's transformations, at a point (ω, ssh, breathing, holstein, K)."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp

POINT, DIRECTION, STEP = np.array([10, 2.0, 0, 0, 0.7]), np.array([0.3, 0.5, 0.2, -0.4, 1]), 3e-4
LINE = POINT + STEP * np.arange(-1, 2)[:, None] * DIRECTION


@pytest.fixture(scope="module")
def space():
    return jp.polaron.space(jp.Polaron(*POINT[:4]))


@pytest.mark.slow
def test_derivatives_of_the_band(space):
    def energy(point):
        return jp.polaron.band(jp.Polaron(*point[:4]), point[4], space=space).energy

    behind, here, ahead = jax.vmap(energy)(LINE)
    gradient, curvature = jax.jvp(jax.grad(energy), (POINT,), (DIRECTION,))
    assert_allclose(gradient @ DIRECTION, (ahead - behind) / (2 * STEP), atol=1e-6)
    assert_allclose(curvature @ DIRECTION, (ahead - 2 * here + behind) / STEP**2, atol=1e-5)


def test_the_ground_momentum_follows_the_couplings(space):
    def momentum(couplings):
        return jp.polaron.ground_state(jp.Polaron(*couplings), space=space).momentum

    behind, ahead = (momentum(POINT[:4] + sign * 5e-3 * DIRECTION[:4]) for sign in (-1, 1))
    assert_allclose(
        jax.grad(momentum)(POINT[:4]) @ DIRECTION[:4], (ahead - behind) / 1e-2, rtol=1e-3
    )


def test_a_space_refuses_couplings_that_it_cannot_describe(space):
    with pytest.raises(jp.ConvergenceError, match="does not meet tolerance"):
        jp.polaron.band(jp.Polaron(1.0, holstein=2.0), 0.0, space=space)
