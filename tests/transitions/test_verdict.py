import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp
from jaxphase.studies.magnet import mean_field_table

M, T = np.meshgrid(np.linspace(-1.5, 1.5, 17), np.linspace(1.5, 2, 6))


def locate(free_energy, scan, **options):
    table = {"m": M, "T": T, "f": free_energy}
    return jp.transitions.locate(table, target="f", minimize="m", scan={"T": scan}, **options)


def assert_finds(found, kind, location, tolerance):
    assert found.verdict == "transition"
    (transition,) = found.transitions
    assert transition.kind == kind
    assert_allclose(transition.location, location, atol=tolerance)
    assert transition.low < location < transition.high


def test_the_ssh_polaron_from_weak_coupling(data_folder):
    table = data_folder / "ssh_weak_coupling.csv"
    found = jp.transitions.locate(table, target="E", minimize="K", scan={"lambda": (0, 2)})
    assert_finds(found, "continuous", 0.60299, 0.005)


def test_the_magnet_from_high_temperature():
    found = jp.transitions.locate(
        mean_field_table(), target="f", minimize="m", scan={"T": (0.5, 2)}
    )
    assert_finds(found, "continuous", 1.25, 0.003)


def test_a_first_order_transition_is_a_jump():
    assert_finds(locate((T - 1) * M**2 - M**4 + M**6, (1.1, 2)), "jump", 1.25, 0.003)


def test_a_tilted_double_well_jumps():
    assert_finds(locate(0.3 * (T - 1.2) * M - M**2 + M**4, (0.8, 2)), "jump", 1.2, 0.003)


@pytest.mark.parametrize("cubic", [0.5, 0.8])
def test_a_cubic_term_makes_one_jump_and_nothing_else(cubic):
    found = locate((T - 1.2) * M**2 - cubic * M**3 + M**4, (0.5, 2))
    assert_finds(found, "jump", 1.2 + cubic**2 / 4, 0.003)


def test_a_field_rounds_the_transition_away():
    assert locate((T - 1.2) * M**2 + M**4 - 0.03 * M, (0.5, 2)).verdict == "none"


@pytest.mark.parametrize("seed", range(4))
def test_noise_at_an_edge_neither_hides_nor_doubles_a_transition(seed):
    m = (M + 1.5) / 3
    noise = 5e-4 * np.random.default_rng(seed).normal(size=m.shape)
    table = {"m": m, "T": T, "f": (T - 1.2) * m**2 + m**4 + noise}
    found = jp.transitions.locate(table, target="f", minimize="m", scan={"T": (0.5, 2)})
    assert_finds(found, "continuous", 1.2, 0.1)


def test_from_the_ordered_side_mirror_minima_are_one_phase():
    assert_finds(locate((T - 2.3) * M**2 + M**4, (1, 3)), "continuous", 2.3, 0.003)


def test_a_minimum_that_drifts_off_the_edge_is_no_transition():
    found = locate((M - T + 1.5) ** 2, (-1, 2))
    assert found.verdict == "none"
    assert_allclose(found.minimum, np.maximum(found.controls - 1.5, -1.5), atol=1e-3)


def test_noise_and_distance_leave_it_undecided():
    assert locate(np.random.default_rng(0).normal(size=M.shape), (1, 2)).verdict == "undecided"
    assert locate(np.exp(T) * np.cosh(M), (-1e4, -1e3)).verdict == "undecided"


def test_another_input_is_held_or_asked_for():
    m, T, g = np.meshgrid(np.linspace(-1, 1, 13), np.linspace(1.5, 2, 5), [0.0, 0.5, 1.0])
    table = {"m": m, "T": T, "g": g, "f": (T - 1 - 0.4 * g) * m**2 + m**4}
    question = {"target": "f", "minimize": "m", "scan": {"T": (1, 2)}}
    assert_finds(jp.transitions.locate(table, at={"g": 0.5}, **question), "continuous", 1.2, 0.003)
    with pytest.raises(ValueError, match="differ in column 'g'"):
        jp.transitions.locate(table, **question)
    with pytest.raises(ValueError, match="differ in column 'g'"):
        jp.transitions.locate(table | {"g": np.where(g, "Fe", "Ni")}, **question)
    with pytest.raises(ValueError, match="says nothing about g = 1"):
        jp.transitions.locate(table | {"g": 0 * g}, at={"g": 1}, **question)


@pytest.mark.parametrize(("scan", "message"), [((1, 1), "empty"), (1, "one column and its range")])
def test_a_bad_scan_is_refused(scan, message):
    with pytest.raises(ValueError, match=message):
        locate(M**2, scan)
