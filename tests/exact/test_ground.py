import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import jaxphase as jp

METHODS = ["dense", "lanczos"]
RING = jp.Spinless(8, 4, V=1.0)


def potentials(seed, shape, width=4.0):
    return np.array(jp.disorder(jax.random.key(seed), shape, width))


def assert_same(state, energy, density):
    assert_allclose(state.energy, energy, rtol=1e-14, atol=1e-9)
    assert_allclose(state.density, density, rtol=0, atol=1e-7)


def test_matches_quspin(ground_case):
    model, case = ground_case["model"], ground_case
    for method in METHODS if model.sites <= 6 else ["auto"]:
        state = jp.exact.ground_state(model, case["potential"], method=method)
        assert_same(state, case["energy"], case["density"])


def test_the_published_hubbard_energy():
    state = jp.exact.ground_state(jp.Hubbard(14, (4, 4), U=1.0), np.zeros(14))
    assert_same(state, -12.7628227858695, 8 / 14)


@pytest.mark.parametrize(
    ("sites", "particles", "boundary", "count"),
    [(14, 7, "ring", 40), (14, 6, "ring", 2), (15, 9, "open", 2), (66, 64, "ring", 1)],
)
def test_free_fermions_fill_the_lowest_orbitals(sites, particles, boundary, count):
    eps = potentials(0, (count, sites))
    hopping = -np.eye(sites, k=1) - (boundary == "ring") * np.eye(sites, k=sites - 1)
    levels, orbitals = np.linalg.eigh(hopping + hopping.T + eps[:, None] * np.eye(sites))
    state = jp.exact.ground_state(jp.Spinless(sites, particles, 0.0, boundary), eps)
    assert_same(state, levels[:, :particles].sum(1), (orbitals[..., :particles] ** 2).sum(2))


@pytest.mark.parametrize("width", [0.0, 1e-5, 1e-3, 0.1, 4.0, 100.0, 1e6])
def test_lanczos_agrees_with_dense_at_any_coupling(width):
    model = jp.Spinless(8, 4, V=np.linspace(-6, 12, 64))
    eps = potentials(1, (64, 8), width)
    dense = jp.exact.ground_state(model, eps, method="dense")
    assert_same(jp.exact.ground_state(model, eps, method="lanczos"), dense.energy, dense.density)


@pytest.mark.parametrize("method", METHODS)
def test_a_degenerate_level_gives_its_average(method):
    assert_allclose(jp.exact.ground_state(RING, np.zeros(8), method=method).density, 0.5, atol=1e-7)


@pytest.mark.parametrize("sites", [10, 12, 14])
@pytest.mark.slow
def test_a_nearly_degenerate_clean_ring_stays_uniform(sites):
    state = jp.exact.ground_state(jp.Spinless(sites, sites // 2, [20, -5, -20]), np.zeros(sites))
    assert_allclose(state.density, 0.5, atol=1e-7)


def two_waves(sites):
    x = 2 * np.pi * np.arange(sites) / sites
    return np.cos(x + 0.3) + 0.6 * np.cos(2 * x + 1.1)


@pytest.mark.slow
def test_two_charge_orders_mix_in_a_potential_without_symmetry():
    density = jp.exact.ground_state(jp.Spinless(18, 9, V=30.0), two_waves(18)).density
    assert_allclose(density[:2], [0.49997, 0.50001], atol=1e-5)


@pytest.mark.parametrize("copies", [1, 9, 13])
def test_close_levels_are_resolved_in_any_batch(copies):
    density = jp.exact.ground_state(jp.Spinless(14, 7, V=100.0), [two_waves(14)] * copies).density
    assert_allclose(density, 0.5, atol=1e-4)


@pytest.mark.parametrize(("sites", "flux"), [(8, None), (8, 1.0), (9, None)])
def test_lanczos_agrees_with_dense_however_close_the_lowest_levels(sites, flux):
    """Smooth potentials hardly tell charge orders apart, and faint ones hardly split ±k."""
    random, x = np.random.default_rng(0), 2 * np.pi * np.arange(sites) / sites
    eps = sum(np.cos(k * x + random.uniform(0, 7, (64, 1))) for k in (1, 2, 3))
    eps *= np.geomspace(1e-7, 1, 64)[:, None]
    model = jp.Spinless(sites, 4, random.permutation(np.geomspace(1, 1000, 64)), flux=flux)
    dense, lanczos = (jp.exact.ground_state(model, eps, method=method) for method in METHODS)
    assert_allclose(lanczos.density, dense.density, rtol=0, atol=1e-4)


@pytest.mark.parametrize("holes", [False, True])
def test_one_carrier_on_a_long_chain(holes):
    eps, sign = potentials(2, 20_000), -1 if holes else 1
    level, orbital = scipy.linalg.eigh_tridiagonal(
        sign * eps, np.ones(len(eps) - 1), select="i", select_range=(0, 0)
    )
    state = jp.exact.ground_state(jp.Spinless(20_000, 19_999 if holes else 1, 0, "open"), eps)
    assert_allclose(state.energy, level[0] + holes * eps.sum(), atol=1e-8)
    assert_allclose(state.density, holes + sign * orbital[:, 0] ** 2, atol=1e-7)


def test_one_number_is_a_uniform_potential():
    clean = jp.exact.ground_state(RING, np.zeros(8))
    assert_same(jp.exact.ground_state(RING, 0.0), clean.energy, clean.density)
    assert_same(jp.exact.ground_state(RING, 1.5), clean.energy + 6, clean.density)


def test_a_wall_in_one_potential_leaves_the_others_levels_alone():
    eps = potentials(5, (16, 8), width=1e-7)
    eps[0, 0] = 5e7
    levels = jp.exact.spectrum(RING, eps, 2, method="lanczos")
    assert_allclose(levels[1:], jp.exact.spectrum(RING, eps[1:], 2, method="dense"), 0, 1e-9)


def test_a_whole_spectrum_that_cannot_fit_asks_for_fewer_levels():
    with pytest.raises(ValueError, match=r"for 705,432 eigenvalues.*count=10"):
        jp.exact.spectrum(jp.Spinless(22, 11), 0.0)


def test_two_distant_wells_share_a_particle():
    eps = np.zeros(40)
    eps[[10, 29]] = -2.0  # split by 1e-7, which one Krylov space overlooks
    density = jp.exact.ground_state(jp.Spinless(40, 1, boundary="open"), eps).density
    assert_allclose(density, density[::-1], atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_empty_and_full_lattices(method):
    eps = np.arange(4.0)
    assert_same(jp.exact.ground_state(jp.Spinless(4, 0, 2.0), eps, method=method), 0, 0)
    assert_same(jp.exact.ground_state(jp.Spinless(4, 4, 2.0), eps, method=method), 6 + 8, 1)


def test_couplings_broadcast_against_the_batch():
    eps, interactions = potentials(3, (16, 8)), np.array([0.5, 2.0])
    state = jp.exact.ground_state(jp.Spinless(8, 4, interactions[:, None]), eps)
    assert state.density.shape == (2, 16, 8)
    single = jp.exact.ground_state(jp.Spinless(8, 4, 2.0), eps[5])
    assert_same(single, state.energy[1, 5], state.density[1, 5])
    assert jp.exact.ground_state(RING, np.zeros((0, 8))).density.shape == (0, 8)


def test_jit_and_vmap_match_the_plain_call():
    eps = np.vstack([potentials(4, (2, 8)), np.zeros(8)])
    state = jp.exact.ground_state(RING, eps)
    mapped = jax.jit(jax.vmap(jp.exact.ground_state, (None, 0)))(RING, eps)
    assert_same(mapped, state.energy, state.density)


def test_gradients_under_vmap_are_the_densities():
    eps = potentials(9, (2, 3, 8))
    gradient = jax.grad(lambda eps: jp.exact.ground_state(RING, eps).energy)
    density = jp.exact.ground_state(RING, eps).density
    assert_allclose(jax.vmap(jax.vmap(gradient))(eps), density, atol=1e-7)


def test_a_degenerate_state_has_an_energy_gradient_and_no_other():
    def solve(eps):
        return jp.exact.ground_state(RING, eps, method="dense")

    assert_allclose(jax.grad(lambda eps: solve(eps).energy)(np.zeros(8)), 0.5, atol=1e-9)
    with pytest.raises(Exception, match="degenerate"):
        jax.grad(lambda eps: solve(eps).density[0])(np.zeros(8)).block_until_ready()


def test_new_couplings_compile_nothing(compilations):
    jp.exact.ground_state(RING, potentials(7, (40, 8)))
    eps = potentials(8, (50, 8))
    before = len(compilations)
    jp.exact.ground_state(jp.Spinless(8, 4, V=2), eps)
    assert len(compilations) == before


@pytest.mark.parametrize(
    ("model", "eps", "method", "message"),
    [
        (RING, np.zeros(6), "auto", "has 6 sites but the model has 8"),
        (RING, np.zeros((8, 3)), "auto", "did you mean potential.T"),
        (RING, [0] * 7 + [np.nan], "auto", r"NaN.*index \[7\]"),
        (RING, [0] * 7 + [1e12], "dense", "rounding swamps the hopping"),
        (RING, np.zeros(8), "arpack", "method must be"),
        (jp.Spinless(8, 4, np.ones(3)), np.zeros((2, 8)), "auto", "does not broadcast"),
        (jp.Spinless(60, 30), np.zeros(60), "auto", r"1.18e\+17 states, is too large"),
        (jp.Spinless(5000, 2500), np.zeros(5000), "auto", "too large"),
        (jp.Spinless(10**6, 500_000), 0.0, "auto", r"too large.*10\^301027 states"),
        (jp.Spinless(22, 11), np.zeros(22), "dense", "method='dense'.*too large"),
    ],
)
def test_bad_input_names_its_cause(model, eps, method, message):
    with pytest.raises(ValueError, match=message):
        jp.exact.ground_state(model, eps, method=method)


def test_nan_raises_under_jit_of_grad():
    gradient = jax.jit(jax.grad(lambda eps: jp.exact.ground_state(jp.Spinless(4, 2), eps).energy))
    with pytest.raises(Exception, match="NaN"):
        gradient(jnp.full(4, jnp.nan)).block_until_ready()
