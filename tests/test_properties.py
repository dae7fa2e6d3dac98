"""What every solver of lattices owes to the Hamiltonian, on seeded random problems."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp

RANDOM = np.random.default_rng(0)
EPS = RANDOM.uniform(0.5, 3, (32, 1)) * RANDOM.normal(size=(32, 8))
STRENGTHS = RANDOM.uniform(0, 2, 32)
SPINLESS, HUBBARD = jp.Spinless(8, 3, STRENGTHS), jp.Hubbard(8, (2, 2), 2 * STRENGTHS, "open")


def ground(module, model, eps, **options):
    state = module.ground_state(model, eps, **options)
    return np.array(state.energy), np.array(state.density)


def thermal(module, model, eps):
    state = module.thermal_state(model, eps, 0.8)
    assert (state.entropy >= 0).all() and (state.heat_capacity >= 0).all()
    return np.array(state.free_energy), np.array(state.density)


SOLVERS = {
    "exact": functools.partial(ground, jp.exact),
    "exact-thermal": functools.partial(thermal, jp.exact),
    "dft": functools.partial(ground, jp.dft),
    "dft-thermal": functools.partial(thermal, jp.dft),
}
CASES = [pytest.param(solve, SPINLESS, id=name) for name, solve in SOLVERS.items()]
CASES += [pytest.param(SOLVERS[name], HUBBARD, id=f"{name}-hubbard") for name in ("exact", "dft")]


def assert_same(found, energy, density):
    assert_allclose(found[0], energy, rtol=1e-14, atol=1e-8)
    assert_allclose(found[1], density, rtol=0, atol=2e-7)


@pytest.mark.parametrize(("solve", "model"), CASES)
def test_sum_rule_mirror_translation_and_shift(solve, model):
    (energy, density), number = solve(model, EPS), sum(model.species)
    assert_allclose(density.sum(axis=1), number, atol=1e-10)
    assert density.min() >= 0 and density.max() <= len(model.species)
    assert_same(solve(model, EPS[:, ::-1]), energy, density[:, ::-1])
    assert_same(solve(model, EPS + 1e6), energy + 1e6 * number, density)
    if model.boundary == "ring":
        assert_same(solve(model, np.roll(EPS, 3, axis=1)), energy, np.roll(density, 3, axis=1))


@pytest.mark.parametrize("solve", SOLVERS.values(), ids=SOLVERS)
def test_holes_mirror_particles(solve):
    energy, density = solve(SPINLESS, EPS)
    holes = solve(jp.Spinless(8, 5, STRENGTHS), -EPS)
    assert_same(holes, energy + 2 * STRENGTHS - EPS.sum(axis=1), 1 - density)


@pytest.mark.parametrize(("solve", "model"), CASES)
def test_the_energy_is_concave_in_the_potential(solve, model):
    (energy, density), other = solve(model, EPS), EPS[::-1]
    assert (solve(model, other)[0] <= energy + np.sum(density * (other - EPS), axis=1)).all()


@pytest.mark.parametrize("name", ["exact", "dft"])
def test_a_batch_equals_its_loop_whatever_holds_the_potential(name):
    eps, solve = np.round(4 * EPS) / 4, SOLVERS[name]
    energy, density = solve(SPINLESS, eps)
    holders = [list, np.float32, jnp.array, pd.Series, lambda row: np.repeat(row, 2)[::2]]
    for index, holder in enumerate(holders):
        alone = solve(jp.Spinless(8, 3, STRENGTHS[index]), holder(eps[index]))
        assert_same(alone, energy[index], density[index])
    whole = np.round(eps)
    assert_same(solve(SPINLESS, pd.DataFrame(whole).astype("Int64")), *solve(SPINLESS, whole))
    assert solve(jp.Spinless(8, 3), jax.numpy.zeros((0, 8)))[1].shape == (0, 8)
