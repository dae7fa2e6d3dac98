import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp
from jaxphase.dft.scf import batch

RING = jp.Spinless(14, 7, V=1.0)
HARTREE_FOCK = jp.dft.HartreeFock()


def potentials(seed, shape, width=4.0):
    return np.array(jp.disorder(jax.random.key(seed), shape, width))


def test_hartree_fock_lies_above_the_exact_energy_and_has_its_slope():
    eps = potentials(2, (32, 14))

    def excess(interaction):
        ring = jp.Spinless(14, 7, interaction)
        state = jp.dft.ground_state(ring, eps, functional=HARTREE_FOCK)
        return state.energy - jp.exact.ground_state(ring, eps).energy

    assert (excess(1.0) > 0).all()
    assert_allclose(excess(0.02) / excess(0.01), 4, rtol=0.02)


@pytest.mark.parametrize(("sites", "interaction"), [(12, 1.0), (10, 10.0)])
def test_a_clean_ring_does_not_rest_on_a_saddle(sites, interaction):
    ring = jp.Spinless(sites, sites // 2, interaction)
    eps = [np.zeros(sites), potentials(8, sites, width=1e-6)]
    state = jp.dft.ground_state(ring, eps, functional=HARTREE_FOCK)
    assert_allclose(state.energy[0], state.energy[1], atol=1e-5)
    assert_allclose(state.density[0], 0.5, atol=1e-12)


def test_empty_and_full_lattices_are_exact(functional):
    for particles, energy in (0, 0), (14, 91 + 14):
        ring = jp.Spinless(14, particles, 1.0)
        state = jp.dft.ground_state(ring, range(14), functional=functional, extrapolate=True)
        assert_allclose(state.energy, energy, atol=1e-12)


def test_another_optimizer_finds_the_same_minimum(functional):
    eps = potentials(4, (4, 14))
    state = jp.dft.ground_state(RING, eps, functional=functional)
    other = jp.dft.ground_state(RING, eps, functional=functional, optimizer=optax.sgd(0.3, 0.3))
    assert_allclose(other.density, state.density, atol=1e-7)


def test_jit_vmap_and_derivatives(functional):
    def solve(eps):
        return jp.dft.ground_state(RING, eps, functional=functional, tolerance=1e-12)

    eps, direction = potentials(5, (2, 14))
    gradient = jax.jit(jax.vmap(jax.grad(lambda eps: solve(eps).energy)))
    assert_allclose(gradient(eps[None])[0], solve(eps).density, atol=1e-10)
    change = (solve(eps + 1e-4 * direction).density - solve(eps - 1e-4 * direction).density) / 2e-4
    # The response is symmetric, so this also tests the transposed solve.
    assert_allclose(jax.grad(lambda eps: solve(eps).density @ direction)(eps), change, atol=1e-6)


@pytest.mark.parametrize("thermal", [False, True])
@pytest.mark.slow
def test_a_second_derivative_in_a_loop_is_right_or_raises(thermal):
    ring, wave = jp.Spinless(10, 5, V=1.0), np.cos(2 * np.pi * np.arange(10) / 10)

    def energy(strength):
        if thermal:
            return jp.dft.thermal_state(ring, strength * wave, 1.0).free_energy
        return jp.dft.ground_state(ring, strength * wave).energy

    try:
        curvature = jax.hessian(lambda strengths: jax.lax.map(energy, strengths).sum())(np.zeros(1))
    except NotImplementedError as error:
        assert "inside lax.scan and lax.map" in str(error) and jax.__version_info__ < (0, 12)
    else:
        assert_allclose(curvature, -0.5504 if thermal else -0.4819, atol=1e-4)


def test_vmap_takes_several_functionals(functional):
    def energy(functional):
        return jp.dft.ground_state(RING, potentials(3, 14), functional=functional).energy

    weaker = jax.tree.map(lambda leaf: 0.9 * leaf, functional)
    both = jax.tree.map(lambda *leaves: np.stack(leaves), functional, weaker)
    assert_allclose(jax.vmap(energy)(both), [energy(functional), energy(weaker)], atol=1e-9)


def test_pauses_change_nothing(monkeypatch):
    eps = potentials(6, (3, 14))
    whole = jp.dft.ground_state(RING, eps, functional=HARTREE_FOCK)
    monkeypatch.setattr(batch, "_PAUSED_ABOVE", 0)
    paused = jp.dft.ground_state(RING, eps, functional=HARTREE_FOCK)
    assert_allclose(paused.density, whole.density, rtol=0, atol=1e-12)


def test_only_a_strong_attraction_is_blamed_for_a_failure():
    for interaction in 2.5, -2.0:
        ring, eps = jp.Spinless(14, 7, interaction), potentials(7, 14)
        with pytest.raises(jp.ConvergenceError) as failure:
            jp.dft.ground_state(ring, eps, functional=HARTREE_FOCK, max_steps=2)
        assert ("no sound minimum" in str(failure.value)) == (interaction < 0)


def test_a_new_interaction_compiles_nothing(compilations):
    eps = potentials(6, (32, 14))
    jp.dft.ground_state(RING, eps, functional=HARTREE_FOCK)
    before = len(compilations)
    jp.dft.ground_state(jp.Spinless(14, 7, V=0.3), 2 * eps, functional=HARTREE_FOCK)
    assert len(compilations) == before


def test_stopping_short_raises_even_under_jit_of_grad():
    def energy(eps):
        return jp.dft.ground_state(RING, eps, functional=HARTREE_FOCK, max_steps=2).energy

    with pytest.raises(jp.ConvergenceError, match="max_steps=2"):
        energy(potentials(7, 14))
    with pytest.raises(Exception, match="max_steps=2"):
        jax.jit(jax.grad(energy))(potentials(7, 14)).block_until_ready()


def test_a_functional_refuses_what_it_did_not_learn(functional):
    def energy(*model):
        return jp.dft.ground_state(jp.Spinless(*model), np.zeros(model[0]), functional=functional)

    with pytest.raises(ValueError, match="V = 2 is above this functional's range, V = 1"):
        energy(14, 7, 2.0)
    with pytest.raises(ValueError, match="not boundary='open'"):
        energy(14, 7, 1.0, "open")
    with pytest.raises(ValueError, match=r"filling = 0\.1428571 is below.*0\.25 ≤ filling ≤ 0\.75"):
        energy(14, 2, 1.0)
    with pytest.raises(ValueError, match="not a Hubbard model"):
        jp.dft.ground_state(jp.Hubbard(6, (3, 3), 1.0), np.zeros(6), functional=functional)
    with pytest.raises(ValueError, match="no derivative in V"):
        jax.grad(lambda V: energy(14, 7, V).energy)(1.0)
    with pytest.raises(ValueError, match="too large"):
        jp.dft.ground_state(jp.Spinless(10**6, 500_000), np.zeros(10**6), method="dense")


@pytest.mark.parametrize("model", [jp.Hubbard(6, (3, 2)), jp.Spinless(6, 3, flux=1.0)], ids=str)
def test_models_that_no_functional_describes_are_refused(model):
    with pytest.raises(TypeError, match="of each spin, without flux"):
        jp.dft.ground_state(model, np.zeros(6), functional=jp.dft.HartreeFock())
