"""Implicit derivatives against finite differences, at a point (ε…, interaction, flux, T)."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose

import jaxphase as jp

STEP = 1e-4
DIRECTION = np.random.default_rng(1).uniform(-1, 1, size=9)
DISORDERED = np.append(np.random.default_rng(0).uniform(-2, 2, size=6), [1.5, 0.8, 0.7])
CLEAN = np.append(np.zeros(8), 0.7)  # free fermions, whose excited levels are degenerate


def ring(point):
    return jp.Spinless(6, 3, V=point[6])


def electrons(point):
    return jp.Hubbard(6, (1, 2), U=point[6], flux=point[7])


def check(solve, point):
    """`solve` gives energies, then other values. All are checked to first order, in reverse,
    and the energies to second."""

    def values(point):
        return ravel_pytree(solve(point))[0]

    def energy(point):
        return jnp.sin(ravel_pytree(solve(point)[0])[0]).sum()

    def difference(function):
        ahead, behind = (function(point + sign * STEP * DIRECTION) for sign in (1, -1))
        return (ahead - behind) / (2 * STEP)

    weights = np.cos(np.arange(len(values(point))))
    gradient = jax.grad(lambda point: (weights @ values(point)).real)(point)
    assert_allclose(gradient @ DIRECTION, (weights @ difference(values)).real, rtol=0, atol=1e-6)
    _, curvature = jax.jvp(jax.grad(energy), (point,), (DIRECTION,))
    assert_allclose(curvature, difference(jax.grad(energy)), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "method", "point"), [(ring, "dense", CLEAN), (electrons, "lanczos", DISORDERED)]
)
def test_ground_state(model, method, point):
    def solve(point):
        state = jp.exact.ground_state(model(point), point[:6], method=method)
        return state.energy, state.density

    check(solve, point)


def test_correlations():
    def one_body(point):
        return jp.exact.correlations(electrons(point), point[:6], method="dense").one_body

    ahead, behind = (one_body(DISORDERED + sign * STEP * DIRECTION) for sign in (1, -1))
    _, slope = jax.jvp(one_body, (DISORDERED,), (DIRECTION,))
    assert_allclose(slope, (ahead - behind) / (2 * STEP), atol=1e-7)


@pytest.mark.parametrize(
    ("model", "method", "point"), [(ring, "dense", CLEAN), (ring, "lanczos", CLEAN)]
)
def test_spectrum(model, method, point):
    def solve(point):
        levels = jp.exact.spectrum(model(point), point[:6], 5, method=method)
        # On the clean ring levels 1 to 4 are one multiplet, and only their sum is smooth.
        return (levels[0], levels[1:].sum()), levels[0]

    check(solve, point)


@pytest.mark.parametrize(
    ("model", "method", "point"),
    [(ring, "dense", CLEAN), (electrons, "dense", DISORDERED), (ring, "chebyshev", DISORDERED)],
)
def test_thermal_state(model, method, point):
    def solve(point):
        grid = point[8] * np.array([0, 1, 3])
        state = jp.exact.thermal_state(model(point), point[:6], grid, method=method)
        return (state.free_energy, state.energy), state.entropy, state.heat_capacity, state.density

    check(solve, point)


@pytest.mark.parametrize("method", ["dense", "chebyshev"])
@pytest.mark.slow
def test_thermal_states_as_an_accelerator_maps_them(method, monkeypatch):
    monkeypatch.setattr("jaxphase.numerics.mapping.on_cpu", lambda: False)

    def solve(point):
        potentials = jnp.stack([point[:4], point[2:6]])
        state = jp.exact.thermal_state(jp.Spinless(4, 1), potentials, point[8], method=method)
        return state.energy, state.density

    check(solve, DISORDERED)


def test_the_thermal_density_of_a_clean_ring_to_second_order():
    def density(x):
        return jp.exact.thermal_state(ring(CLEAN), x * DIRECTION[:6], 0.5).density

    difference = (density(STEP) - 2 * density(0.0) + density(-STEP)) / STEP**2
    assert_allclose(jax.jacfwd(jax.jacfwd(density))(0.0), difference, atol=1e-6)


def test_the_persistent_current_of_free_fermions():
    current = -jax.grad(
        lambda flux: jp.exact.ground_state(jp.Spinless(6, 3, flux=flux), np.zeros(6)).energy
    )(0.8)
    assert_allclose(current, -np.sin((0.8 - 2 * np.pi * np.arange(-1, 2)) / 6).sum() / 3)


def test_entropy_and_heat_capacity_are_slopes_of_the_free_energy():
    def solve(temperature):
        return jp.exact.thermal_state(jp.Spinless(4, 2, V=1.0), np.zeros(4), temperature)

    slope = jax.grad(lambda temperature: solve(temperature).free_energy)
    assert_allclose(-slope(0.0), np.log(2))
    assert_allclose(-slope(0.7), solve(0.7).entropy)
    assert_allclose(-0.7 * jax.grad(slope)(0.7), solve(0.7).heat_capacity)


def test_a_degenerate_state_has_no_response_at_zero_temperature():
    def solve(eps):
        return jp.exact.thermal_state(jp.Spinless(4, 2, V=1.0), eps, 0.0)

    assert_allclose(jax.grad(lambda eps: solve(eps).free_energy)(np.zeros(4)), 0.5)
    with pytest.raises(Exception, match="degenerate"):
        jax.grad(lambda eps: solve(eps).density[0])(np.zeros(4)).block_until_ready()
