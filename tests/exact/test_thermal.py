import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp

FIELDS = "free_energy", "energy", "entropy", "heat_capacity", "density"
RING = jp.Spinless(8, 4, V=1.0)
EPS = np.array(jp.disorder(jax.random.key(0), (3, 8), 4.0))
GRID = np.array([0, 1e-9, 1e-3, 0.02, 0.5, 1e6])


def assert_same(state, other):
    for name in FIELDS:
        assert_allclose(getattr(state, name), getattr(other, name), rtol=1e-14, atol=1e-8)


def test_matches_quspin(thermal_case):
    known = thermal_case["states"]
    temperatures = [state["temperature"] for state in known]
    state = jp.exact.thermal_state(thermal_case["model"], thermal_case["potential"], temperatures)
    assert_same(state, jp.ThermalState(*([each[name] for each in known] for name in FIELDS)))


def test_the_cold_and_hot_limits():
    state, ground = jp.exact.thermal_state(RING, EPS, GRID), jp.exact.ground_state(RING, EPS)
    assert_allclose(state.free_energy[:, 0], ground.energy, atol=1e-12)
    assert_allclose(state.density[:, 0], ground.density, atol=1e-9)
    assert_allclose([state.entropy[:, 0], state.heat_capacity[:, 0]], 0, atol=1e-15)
    assert_allclose(state.entropy[:, -1], np.log(70), atol=1e-10)
    assert_allclose(state.energy[:, -1], 8 * 4 * 3 / (8 * 7), atol=1e-4)
    assert_allclose(state.density.sum(axis=2), 4, atol=1e-12)
    assert (state.heat_capacity >= 0).all() and (np.diff(state.entropy) >= 0).all()


def test_a_degenerate_ground_state_keeps_its_entropy():
    state = jp.exact.thermal_state(RING, np.zeros((3, 8)), GRID)
    assert_allclose(state.entropy[:, :3], np.log(2), atol=1e-12)
    assert_allclose(state.density, 0.5, atol=1e-9)


@pytest.mark.parametrize("scale", [0, 1e-3, 1, 30, 1e6])
def test_the_series_agrees_with_dense_at_any_coupling(scale):
    model = jp.Spinless(8, 4, V=np.array([-20.0, 1.0, 20.0]))
    for grid in GRID, np.geomspace(0.05, 100, 6):
        dense = jp.exact.thermal_state(model, scale * EPS, grid, method="dense")
        assert_same(jp.exact.thermal_state(model, scale * EPS, grid, method="chebyshev"), dense)


def test_the_series_under_jit_and_vmap():
    def solve(eps, temperature):
        return jp.exact.thermal_state(RING, eps, temperature, method="chebyshev")

    mapped = jax.jit(jax.vmap(solve, (None, 0), 1))(EPS, GRID)
    assert_same(mapped, jp.exact.thermal_state(RING, EPS, GRID))


def test_shapes():
    assert jp.exact.thermal_state(RING, EPS, GRID.reshape(2, 3)).density.shape == (3, 2, 3, 8)
    assert jp.exact.thermal_state(RING, EPS[0], 1).density.shape == (8,)
    assert jp.exact.thermal_state(RING, EPS[:0], GRID).entropy.shape == (0, 6)


@pytest.mark.parametrize("method", ["dense", "chebyshev"])
def test_new_couplings_and_temperatures_compile_nothing(compilations, method):
    jp.exact.thermal_state(RING, EPS, np.full(6, 5.0), method=method)
    before = len(compilations)
    jp.exact.thermal_state(jp.Spinless(8, 4, V=2), EPS[::-1], GRID, method=method)
    assert len(compilations) == before


def test_a_negative_temperature_is_refused():
    def free_energy(temperature):
        return jp.exact.thermal_state(RING, EPS[0], temperature).free_energy

    for call in free_energy, jax.jit(free_energy), jax.jit(jax.grad(free_energy)):
        with pytest.raises(Exception, match="temperature must not be negative"):
            call(-1.0).block_until_ready()


def test_too_large_a_space_is_refused():
    with pytest.raises(ValueError, match="too large"):
        jp.exact.thermal_state(jp.Spinless(22, 11), np.zeros(22), 1.0)
