import json

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp


def errors(model, eps, functional):
    state = jp.dft.ground_state(model, eps, functional=functional)
    truth = jp.exact.ground_state(model, eps)
    energy = np.abs(state.energy - truth.energy).mean() / model.sites
    return np.array([energy, np.abs(state.density - truth.density).mean()])


def test_ten_sites_predict_fourteen(functional):
    eps = jp.disorder(jax.random.key(13), (200, 14), width=4.0)
    assert (errors(jp.Spinless(14, 7, V=1.0), eps, functional) < [1e-4, 3e-4]).all()


def test_ten_sites_predict_dmrg_on_fifty(functional, data_folder):
    cases = json.loads((data_folder / "dmrg_rings.json").read_text())
    eps, energy, density = (
        np.array([case[name] for case in cases]) for name in ("potential", "energy", "density")
    )
    state = jp.dft.ground_state(jp.Spinless(50, 25, V=1.0), eps, functional=functional)
    assert np.abs(state.energy - energy).mean() / 50 < 1.5e-4
    assert np.abs(state.density - density).mean() < 8e-4


def test_an_open_chain_learns_with_another_optimizer():
    data = jp.dft.sample(jp.Spinless(8, 3, 1.0, "open"), jax.random.key(0), count=300)
    mine = jp.dft.train(data, jax.random.key(1), radius=2, optimizer=optax.adamw(2e-3), steps=1000)
    chain, eps = jp.Spinless(11, 4, 1.0, "open"), jp.disorder(jax.random.key(2), (40, 11), 4.0)
    assert (errors(chain, eps, mine) < errors(chain, eps, jp.dft.HartreeFock()) / 3).all()


def test_without_interaction_there_is_nothing_to_learn():
    data = jp.dft.sample(jp.Spinless(10, 5, V=0.0), jax.random.key(0))
    free = jp.dft.train(data, jax.random.key(1), steps=300)
    state = jp.dft.ground_state(data.model, data.potential, functional=free)
    assert_allclose(state.energy, data.energy, atol=1e-9)
    assert_allclose(state.density, data.density, atol=1e-7)


def test_a_training_that_diverges_raises():
    data = jp.dft.sample(jp.Spinless(4, 2, V=1.0), jax.random.key(0), count=8)
    with pytest.raises(jp.ConvergenceError, match="smaller learning rate"):
        jp.dft.train(data, jax.random.key(1), optimizer=optax.sgd(1e20), steps=50)
