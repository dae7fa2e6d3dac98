"""Lattices of any shape, with couplings on their bonds."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp
from jaxphase.numerics.device import memory_budget

CASES = json.loads((Path(__file__).parents[1] / "data/graphs.json").read_text())
QUICK = "magnetic field", "ladder in a field"
KITE = jp.Graph(6, [(0, 1), (2, 1), (0, 2), (3, 2), (3, 4), (5, 4), (1, 5), (0, 4)])
slow = pytest.mark.slow


def model_of(case):
    graph, particles = jp.Graph(case["sites"], case["bonds"]), case["particles"]
    t = np.real_if_close(np.array(case["t"]) + 1j * np.array(case["t_imag"]))
    t, V = jp.per_bond(t) if np.ptp(t) else t[0], case["interaction"]
    if case["model"] == "hubbard":
        return jp.Hubbard(graph, tuple(particles), V, t=t, field=case.get("field"))
    if case["model"] == "xxz":
        return jp.XXZ(graph, particles, V, t)
    return jp.Spinless(graph, particles, jp.per_bond(V) if np.ndim(V) else V, t=t)


def one_body_matrix(graph, t, eps):
    matrix = np.zeros((graph.sites,) * 2, complex)
    matrix[*graph.ends[::-1]] = -t
    return matrix + matrix.conj().T + np.diag(eps)


def random_hopping(random, graph):
    return random.normal(size=(len(graph.bonds), 2)) @ [1, 1j]


@pytest.mark.parametrize(
    "case",
    [pytest.param(c, id=c["name"], marks=[] if c["name"] in QUICK else slow) for c in CASES],
)
def test_matches_quspin(case):
    model, eps = model_of(case), case["potential"]
    states = jp.exact.eigenstates(model, eps, count=3)
    assert_allclose(states.energy, case["levels"], rtol=0, atol=1e-9)
    assert_allclose(states.density[0], case["density"], atol=1e-7)
    half = states.entanglement(range(model.sites // 2))
    assert_allclose(half[0], case["entanglement"], atol=1e-7)
    if "spin_spin" in case:
        assert_allclose(jp.exact.correlations(model, eps).spin_spin, case["spin_spin"], atol=1e-7)


@slow
def test_the_published_tori():
    torus = jp.graphs.square((4, 4), periodic=True)
    spinless, hubbard = jp.Spinless(torus, 5, V=1.0), jp.Hubbard(torus, (5, 5), U=4.0)
    assert_allclose(jp.exact.ground_state(spinless, 0.0).energy, -10.2406504923, atol=1e-9)
    if memory_budget() < 10 * 2**30:
        pytest.skip("the Hubbard torus has 19 million states")
    assert_allclose(jp.exact.ground_state(hubbard, 0.0).energy, -19.5809375254, atol=1e-9)


@pytest.mark.parametrize(
    ("graph", "particles", "method"),
    [
        (KITE, 4, "dense"),
        pytest.param(jp.graphs.triangular((4, 3), True), 5, "lanczos", marks=slow),
    ],
)
def test_free_fermions_have_the_entanglement_of_their_one_body_matrix(graph, particles, method):
    random = np.random.default_rng(0)
    t, eps = random_hopping(random, graph), random.normal(size=graph.sites)
    levels, orbitals = np.linalg.eigh(one_body_matrix(graph, t, eps))
    gamma = orbitals[:, :particles].conj() @ orbitals[:, :particles].T
    model = jp.Spinless(graph, particles, t=jp.per_bond(t))
    states = jp.exact.eigenstates(model, eps, count=1, method=method)
    assert_allclose(states.energy[0], levels[:particles].sum())
    assert_allclose(jp.exact.correlations(model, eps, method=method).one_body, gamma, atol=1e-8)
    for sites in [4, 1], [5, 0, 3], []:
        p = np.linalg.eigvalsh(gamma[np.ix_(sites, sites)]).clip(1e-15, 1 - 1e-15)
        entropy = -np.sum(p * np.log(p) + (1 - p) * np.log(1 - p))
        assert_allclose(states.entanglement(sites), entropy, atol=1e-8)
    # The amplitudes are Slater determinants, in the documented basis.
    slater = [np.linalg.det(orbitals[row > 0, :particles]) for row in states.occupations]
    assert_allclose(abs(np.vdot(slater, states.amplitudes[0])), 1)


@pytest.mark.parametrize("seed", range(3))
def test_relabelling_and_a_change_of_gauge_change_nothing(seed):
    random = np.random.default_rng(seed)
    t, (eps, h, angles) = random_hopping(random, KITE), random.normal(size=(3, 6))
    new, (i, j) = random.permutation(6), KITE.ends
    old, gauged = np.argsort(new), t * np.exp(1j * (angles[j] - angles[i]))
    first = jp.Hubbard(KITE, (2, 1), 3.0, t=jp.per_bond(t), field=h)
    second = jp.Hubbard(
        jp.Graph(6, new[KITE.ends.T]), (2, 1), 3.0, t=jp.per_bond(gauged), field=h[old]
    )
    before, after = jp.exact.eigenstates(first, eps), jp.exact.eigenstates(second, eps[old])
    assert_allclose(after.energy, before.energy, atol=1e-10)
    assert_allclose(after.density[:, new], before.density, atol=1e-8)
    assert_allclose(after.entanglement(new[[0, 3]]), before.entanglement([0, 3]), atol=1e-8)
    weights = np.abs(before.amplitudes) ** 2
    assert_allclose(weights @ before.occupations.sum(axis=1), before.density, atol=1e-10)


def test_spins_match_their_pauli_matrices_at_any_scale():
    random = np.random.default_rng(0)
    (J, delta), eps = random.normal(size=(2, 8)), random.normal(size=6)

    def on(site, matrix):
        return np.kron(np.kron(np.eye(2 ** (5 - site)), matrix), np.eye(2**site))

    z = [on(site, np.diag([-0.5, 0.5])) for site in range(6)]
    up = [on(site, np.eye(2, k=-1)) for site in range(6)]
    H = np.tensordot(eps, z, 1)
    for (i, j), exchange, anisotropy in zip(KITE.bonds, J, delta, strict=True):
        H += exchange * ((up[i] @ up[j].T + up[j] @ up[i].T) / 2 + anisotropy * z[i] @ z[j])
    sector = np.ix_(*[np.diag(sum(z)) == -1] * 2)
    levels, vectors = np.linalg.eigh(H[sector])
    scales = np.array([[1], [1e-9], [3e4]])
    model = jp.XXZ(KITE, up=2, delta=jp.per_bond(delta), J=jp.per_bond(scales * J))
    assert_allclose(jp.exact.spectrum(model, scales * eps) / scales, [levels] * 3, atol=1e-10)
    found = jp.exact.correlations(model, scales * eps)
    for pairs, matrix in (found.spin_spin, z[1] @ z[4]), (found.one_body, up[1] @ up[4].T):
        assert_allclose(pairs[:, 1, 4], vectors[:, 0] @ matrix[sector] @ vectors[:, 0])
    warm = jp.exact.thermal_state(model, scales * eps, 0.7e-9, method="chebyshev")
    assert_allclose(warm.free_energy[1], -0.7e-9 * np.log(np.exp(-levels / 0.7).sum()))


def test_the_spins_add_up():
    model = jp.Hubbard(KITE, (2, 1), 3.0, field=np.arange(6.0))
    found = jp.exact.correlations(model, 0.0, method="dense")
    assert_allclose([found.density_up.sum(), found.density_down.sum()], [2, 1])
    single = found.density_up + found.density_down - 2 * found.double_occupancy
    assert_allclose(4 * np.diag(found.spin_spin), single)
    assert_allclose(found.spin_spin.sum(axis=0), (found.density_up - found.density_down) / 4)


def test_the_energy_changes_with_each_bond_by_its_bond_order():
    t, V = np.random.default_rng(0).uniform(0.5, 1.5, (2, 8))
    model = jp.Spinless(KITE, 3, jp.per_bond(V), t=jp.per_bond(t))
    slopes = jax.grad(lambda model: jp.exact.ground_state(model, np.arange(6.0)).energy)(model)
    found = jp.exact.correlations(model, np.arange(6.0))
    assert_allclose(slopes.t.values, -2 * found.one_body[*KITE.ends])
    assert_allclose(slopes.V.values, found.density_density[*KITE.ends])


def derivative_cases():
    def entangled(model, eps):
        states = jp.exact.eigenstates(model, eps, 2)
        return states.entanglement([0, 3]) + states.energy + states.amplitudes[:, 3].real

    def warm(model, eps):
        state = jp.exact.thermal_state(model, eps, 0.8, method="chebyshev")
        return state.free_energy + state.density

    return [entangled, warm, lambda *problem: jp.exact.ground_state(*problem).density]


@slow
@pytest.mark.parametrize("solve", derivative_cases())
def test_derivatives_in_complex_hopping_and_the_field(solve):
    random = np.random.default_rng(0)
    (t, dt), (h, dh) = [random_hopping(random, KITE) for _ in "ab"], random.normal(size=(2, 6))

    def value(x):
        model = jp.Hubbard(KITE, (2, 1), 2 + x, t=jp.per_bond(t + x * dt), field=h + x * dh)
        return (solve(model, np.arange(6.0)) ** 2).sum()

    assert_allclose(jax.grad(value)(0.0), (value(1e-5) - value(-1e-5)) / 2e-5, rtol=1e-5)


def test_new_bond_disorder_compiles_nothing(compilations):
    def solve(seed):
        t = np.random.default_rng(seed).uniform(-2, 2, (16, 8))
        eps, model = np.arange(6.0), jp.Spinless(KITE, 3, t=jp.per_bond(t))
        energies = jp.exact.ground_state(model, eps, method="lanczos").energy
        levels = [np.linalg.eigvalsh(one_body_matrix(KITE, row, eps))[:3].sum() for row in t]
        assert_allclose(energies, levels)

    solve(0)
    before = len(compilations)
    solve(1)
    assert len(compilations) == before


def test_a_block_counts_degenerate_levels():
    ring, widths = jp.Spinless(12, 6, V=1.0), np.array([0, 1e-9, 1e-6, 1e-3, 4, 1e3])[:, None]
    eps = widths * np.random.default_rng(0).random(12)
    dense = jp.exact.spectrum(ring, eps, 4, method="dense")
    assert_allclose(jp.exact.spectrum(ring, eps, 4), dense, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "model",
    [
        jp.Spinless(jp.Graph(7, []), 3),
        jp.Hubbard(6, (6, 2), U=4e6),
        pytest.param(jp.Hubbard(6, (3, 3), U=4.0, t=0.0), marks=slow),
        pytest.param(jp.XXZ(jp.Graph(9, np.transpose(np.triu_indices(9, 1))), 4), marks=slow),
    ],
    ids=str,
)
def test_a_large_or_shifted_multiplet_is_averaged_whole(model):
    density = jp.exact.ground_state(model, 0.0).density
    assert_allclose(density, sum(model.species) / model.sites, atol=1e-7)


def test_a_ring_is_one_graph_among_others():
    eps = np.arange(6.0)
    for solver in jp.exact, jp.dft:
        ring, graph = (jp.Spinless(sites, 3, 1.0) for sites in (6, jp.graphs.chain(6, True)))
        assert solver.ground_state(ring, eps).energy == solver.ground_state(graph, eps).energy


@pytest.mark.parametrize(
    "model",
    [
        jp.Spinless(KITE, 3),
        jp.Spinless(6, 3, t=0.5),
        jp.Spinless(6, 3, jp.per_bond(np.ones(6))),
        jp.Hubbard(6, (2, 2), 4.0, field=0.1),
        jp.XXZ(6, 3),
    ],
    ids=str,
)
def test_functionals_refuse_what_they_do_not_know(model):
    for functional in None, jp.dft.HartreeFock():
        with pytest.raises(TypeError, match="functionals take"):
            jp.dft.ground_state(model, 0.0, functional=functional)
