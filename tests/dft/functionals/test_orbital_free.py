import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp

RING = jp.Spinless(14, 7, 1.0)
EPS = jp.disorder(jax.random.key(31), (200, 14), width=4.0)


def learn(data, kind="orbital-free", **options):
    return jp.dft.train(data, jax.random.key(32), kind=kind, steps=1500, **options)


@pytest.fixture(scope="module")
def papers(ground_data):
    return learn(ground_data)


def test_ten_sites_predict_fourteen(papers):
    truth = jp.exact.ground_state(RING, EPS)
    universal = truth.energy - (EPS * truth.density).sum(axis=1)
    assert np.abs(papers.universal(RING, truth.density) / universal - 1).mean() < 0.01
    state = jp.dft.ground_state(RING, EPS, functional=papers)
    assert np.abs(state.energy - truth.energy).mean() / 14 < 4.7e-3
    assert_allclose(state.density.sum(axis=1), 7, atol=1e-10)
    assert_allclose(
        state.energy, papers.universal(RING, state.density) + (EPS * state.density).sum(axis=1)
    )


def test_the_papers_optimizer_finds_the_same_minimum(papers):
    state = jp.dft.ground_state(RING, EPS[:32], functional=papers)
    slow = jp.dft.ground_state(RING, EPS[:32], functional=papers, optimizer=optax.sgd(0.002, 0.9))
    assert_allclose(slow.density, state.density, atol=1e-6)


def test_symmetries_and_the_response(papers):
    def solve(eps):
        return jp.dft.ground_state(RING, eps, functional=papers, tolerance=1e-11)

    eps, direction = np.array(EPS[:32]), np.array(EPS[32:64])
    state = solve(eps)
    image = solve(-np.roll(eps[:, ::-1], 3, axis=1))
    assert_allclose(image.energy, state.energy, atol=1e-9)
    change = (solve(eps + 1e-4 * direction).density - solve(eps - 1e-4 * direction).density) / 2e-4
    assert_allclose(
        jax.grad(lambda eps: (solve(eps).density * direction).sum())(eps), change, atol=1e-6
    )


@pytest.mark.slow
def test_on_six_sites_one_neighbour_is_nearly_enough():
    data = jp.dft.sample(jp.Spinless(6, 3, 1.0), jax.random.key(33), count=1000)
    local, near, whole = (learn(data, radius=radius) for radius in (0, 1, "all"))
    assert whole.errors["energy"] < near.errors["energy"] < 1e-3 < local.errors["energy"]
    with pytest.raises(ValueError, match=r"6 sites.*not 14 sites"):
        jp.dft.ground_state(RING, EPS, functional=whole)


@pytest.mark.slow
def test_the_thermal_functional_the_maps_and_the_hybrid_route(thermal_data, warm_rings, tmp_path):
    ring, eps, grid, truth = warm_rings
    free_energy = learn(thermal_data)
    state = jp.dft.thermal_state(ring, eps, grid, functional=free_energy)
    assert np.abs(state.density - truth.density).mean() < 0.029

    learn(thermal_data, "maps").save(tmp_path / "maps.npz")
    maps = jp.dft.load(tmp_path / "maps.npz")
    mapped = maps(ring, jp.exact.ground_state(ring, eps).density[:, None], grid)
    assert_allclose(mapped.density.sum(axis=2), 7)
    # As in the paper, a sum over windows keeps the small ring's shortfall of entropy per site.
    assert (np.abs((truth.entropy - mapped.entropy) / 14 - 0.03) < 0.015).all()
    for name in "energy", "heat_capacity":
        assert np.abs(getattr(mapped, name) - getattr(truth, name)).mean() / 14 < 0.025, name
    hybrid = free_energy.universal(ring, mapped.density, grid) + (
        eps[:, None] * mapped.density
    ).sum(axis=2)
    assert (hybrid > state.free_energy).all()
    assert np.abs(hybrid - truth.free_energy).mean() / 14 < 0.04
