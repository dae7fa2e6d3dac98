import subprocess
import sys

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp


def test_disorder_has_zero_mean_and_the_box_variance():
    eps = jp.disorder(jax.random.key(0), (4000, 10), width=4.0)
    assert_allclose(eps.mean(axis=1), 0, atol=1e-15)
    assert_allclose(eps.var(), 4.0**2 / 12 * 9 / 10, rtol=0.02)


def test_only_the_coupling_of_a_model_is_traced():
    assert jax.tree.leaves(jp.Spinless(6, 3, V=2)) == [2.0]


def test_the_magnet_turns_soft_at_its_transition():
    curvature = jax.grad(jax.grad(jp.MeanFieldHeisenberg(Tc=2.0).free_energy))
    assert_allclose([curvature(0.0, T) for T in (1.0, 2.0, 4.0)], [-1, 0, 0.5])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((4, 5), "5 particles do not fit on 4 sites"),
        ((4, -1), "particles must be at least 0"),
        ((4.5, 2), "sites must be a whole number"),
        ((4, np.array([1, 2])), "particles must be one whole number, not an array"),
        ((4, np.array(1.5)), "particles must be a whole number"),
        ((2, 1), "a ring needs at least 3 sites"),
        ((4, 2, np.nan), "V holds NaN"),
        ((4, 2, np.ma.array([1.0, 2.0], mask=[0, 1])), "V has masked entries"),
        ((4, 2, [[1.0], np.ma.array([2.0], mask=[1])]), "V has masked entries"),
        ((4, 2, np.array([1, "NaT"], "timedelta64[s]")), "V holds NaT"),
        ((4, 2, np.array([1.0, np.timedelta64("NaT", "s")], object)), "V holds NaN.*missing"),
        ((4, 2, 1j), "V must hold real numbers"),
        ((4, 2, 1.0, "periodic"), "boundary must be"),
    ],
)
def test_impossible_models_are_refused(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jp.Spinless(*arguments)


@pytest.mark.parametrize(
    ("particles", "message"),
    [
        (4, "must be a pair"),
        ((5, 1), "do not fit on 4 sites"),
        ((1, 0.5), "whole number"),
        (([1, 2], 1), "not an array"),
    ],
)
def test_impossible_hubbard_fillings_are_refused(particles, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jp.Hubbard(4, particles)


def test_import_gives_double_precision_and_leaves_heavy_libraries_alone():
    script = (
        "import sys, jax, jaxphase; "
        "print(jax.numpy.ones(1).dtype, {'flax', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "float64 set()\n"
