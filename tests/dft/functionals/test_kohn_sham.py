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
    eps = jp.disorder(jax.random.key(13), (2000, 14), width=4.0)
    assert (errors(jp.Spinless(14, 7, V=1.0), eps, functional) < [1e-4, 3e-4]).all()


def test_ten_sites_predict_dmrg_on_fifty(functional, dmrg_cases):
    cases = [case for case in dmrg_cases if case["boundary"] == "ring"]
    eps, energy, density = (
        np.array([case[name] for case in cases]) for name in ("potential", "energy", "density")
    )
    state = jp.dft.ground_state(jp.Spinless(50, 25, V=1.0), eps, functional=functional)
    assert np.abs(state.energy - energy).mean() / 50 < 1.5e-4
    assert np.abs(state.density - density).mean() < 8e-4


@pytest.mark.slow
def test_sizes_boundaries_and_interactions_are_learned_together():
    models = [jp.Spinless(8, 3, np.linspace(0.5, 1.5, 300), "open"), jp.Spinless(10, 5, 1.0)]
    data = jp.dft.sample(models, jax.random.key(0), count=300)
    mine = jp.dft.train(data, jax.random.key(1), optimizer=optax.adamw(2e-3), steps=1500)
    eps = jp.disorder(jax.random.key(2), (32, 10), 4.0)

    def chain(interaction):
        return jp.Spinless(10, 4, interaction, "open")

    assert (errors(chain(0.8), eps, mine) < errors(chain(0.8), eps, jp.dft.HartreeFock()) / 3).all()
    slope = jax.grad(lambda V: jp.dft.ground_state(chain(V), eps, functional=mine).energy.mean())
    above, below = (jp.exact.ground_state(chain(V), eps).energy.mean() for V in (1.01, 0.99))
    assert_allclose(slope(1.0), (above - below) / 0.02, rtol=0.01)


def test_training_reports_its_errors_on_what_it_held_out(functional):
    eps = jp.disorder(jax.random.key(14), (200, 10), width=4.0)
    reported = [functional.errors["energy"], functional.errors["density"]]
    assert_allclose(reported, errors(jp.Spinless(10, 5, V=1.0), eps, functional), rtol=0.3)


def test_without_interaction_any_functional_is_exact(functional):
    eps = jp.disorder(jax.random.key(15), (200, 14), width=4.0)
    assert (errors(jp.Spinless(14, 7, V=0.0), eps, functional) < [1e-10, 1e-8]).all()


def test_a_training_that_diverges_raises(ground_data):
    with pytest.raises(jp.ConvergenceError, match="smaller learning rate"):
        jp.dft.train(ground_data, jax.random.key(1), optimizer=optax.sgd(1e30), steps=50)
