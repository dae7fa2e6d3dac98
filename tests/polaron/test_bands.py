import json

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_less

import jaxphase as jp

COUPLINGS = "omega", "ssh", "breathing", "holstein"
MOMENTA = np.linspace(0, np.pi, 5)


@pytest.fixture(scope="module")
def known(data_folder):
    return json.loads((data_folder / "polarons.json").read_text())


def ssh(omega, strength):
    return jp.Polaron(omega, ssh=np.sqrt(strength * omega / 2))


@pytest.mark.parametrize("index", range(13))
def test_reference_polarons(known, index):
    case = known["cases"][index]
    polaron = jp.Polaron(*(case.get(name, 0.0) for name in COUPLINGS))
    momenta, energy, residue, error = np.array([list(each.values()) for each in case["band"]]).T
    band = jp.polaron.band(polaron, momenta)
    assert_array_less(abs(band.energy - energy), 1e-5 + 3 * error)
    assert_array_less(band.energy - energy, band.error + 1e-12)  # both are upper bounds
    assert_array_less(abs(band.residue - residue), 1e-4 + 100 * error)
    assert band.bound.all()
    low = jp.polaron.ground_state(polaron)
    assert_allclose(low.energy, case["ground_energy"], rtol=0, atol=1e-5)
    assert_allclose(low.momentum, case["ground_momentum"], atol=1e-3)
    assert_allclose(low.effective_mass, case["effective_mass"], rtol=1e-3)


def test_the_published_holstein_energy():
    band = jp.polaron.band(jp.Polaron(1.0, holstein=1.0), 0.0, tolerance=1e-9)
    assert_allclose(band.energy, -2.469684723933, rtol=0, atol=1e-9)


def test_the_ssh_band_turns_over_at_the_known_strength(known):
    for case in known["ssh_transition"]:
        for offset in -1e-4, 1e-4:
            energy = jp.polaron.band(
                ssh(case["omega"], case["strength"] + offset), [0, 1e-3]
            ).energy
            assert np.sign(energy[0] - energy[1]) == np.sign(offset)


def test_without_coupling_the_bare_band_meets_the_threshold():
    band = jp.polaron.band(jp.Polaron(1.0), MOMENTA)
    assert_allclose(band.energy, np.minimum(-2 * np.cos(MOMENTA), -1), rtol=0, atol=1e-12)
    assert band.bound.tolist() == [True, True, False, False, False]
    assert_allclose(band.residue, band.bound, atol=1e-9)


def test_a_phonon_bound_over_hundreds_of_sites():
    """At weak coupling it scatters off the electron through a contact term, of second order."""
    omega, g = 1.0, 0.15
    energy = jp.polaron.band(jp.Polaron(omega, holstein=g), [0, np.pi]).energy
    contact = g**2 * (1 / (4 - omega) + 1 / (4 + omega))
    assert_allclose(energy[0] + omega - energy[1], contact**2 / 4, rtol=0.05)


def test_symmetries():
    polaron = jp.Polaron(4.0, ssh=0.9, breathing=-0.5, holstein=0.7)
    energy = jp.polaron.band(polaron, MOMENTA).energy
    mirrored = jp.Polaron(4.0, ssh=-0.9, breathing=0.5, holstein=0.7)
    assert_allclose(jp.polaron.band(mirrored, MOMENTA).energy, energy, rtol=0, atol=1e-5)
    assert_allclose(jp.polaron.band(polaron, 2 * np.pi - MOMENTA).energy, energy, rtol=0, atol=1e-9)


def test_three_site_clouds_cost_accuracy_and_say_so():
    exact = jp.polaron.band(ssh(3.0, 0.5), MOMENTA)
    confined = jp.polaron.band(ssh(3.0, 0.5), MOMENTA, extent=3)
    assert_array_less(1e-4, confined.energy - exact.energy)
    assert_array_less(confined.energy - exact.energy, confined.error)


def test_a_batch_becomes_a_table(data_folder):
    expected = np.loadtxt(data_folder / "ssh_weak_coupling.csv", delimiter=",", skiprows=1)
    strengths = np.unique(expected[:, 1])
    band = jp.polaron.band(ssh(6.0, strengths), np.unique(expected[:, 0]))
    assert_allclose(
        np.transpose([*band.table({"lambda": strengths}).values()]), expected, atol=1e-5
    )
    assert list(band.table()) == ["K", "ssh", "E"]


@pytest.mark.parametrize(
    ("couplings", "options", "message"),
    [
        ((0.0,), {}, "omega.*must be positive"),
        (([1, 2], [1, 2, 3]), {}, "do not broadcast"),
        ((0.1, 0, 0, 3.0), {}, "too strong.*900 phonons"),
        ((1.0, 1.0), {"max_clouds": 4000}, "too strong.*max_clouds=4000"),
        ((6.0, 1.0), {"tolerance": 0}, "tolerance must be positive"),
    ],
)
def test_what_cannot_be_solved_says_why(couplings, options, message):
    with pytest.raises((ValueError, jp.ConvergenceError), match=message):
        jp.polaron.band(jp.Polaron(*couplings), MOMENTA, **options)


def test_clouds_are_not_chosen_under_jit():
    with pytest.raises(TypeError, match="pass space="):
        jax.jit(jp.polaron.band)(ssh(6.0, 0.2), MOMENTA)
