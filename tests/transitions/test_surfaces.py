import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp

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


def test_a_first_order_transition_is_a_jump():
    assert_finds(locate((T - 1) * M**2 - M**4 + M**6, (1.1, 2)), "jump", 1.25, 0.003)


def test_a_weak_first_order_transition_is_a_jump():
    assert_finds(locate((T - 1.2) * M**2 - M**4 / 10 + M**6, (0.5, 2)), "jump", 1.2025, 0.001)


@pytest.mark.slow
def test_the_spinodal_of_a_mirrored_jump_is_no_transition():
    T, m = np.meshgrid(np.linspace(1.5, 2.2, 11), np.linspace(-1, 1, 21))
    table = {"T": T, "m": m, "f": (T - 1.2) * m**2 - m**4 / 10 + m**6}
    found = jp.transitions.locate(table, target="f", minimize="m", scan={"T": (0.8, 2.2)})
    assert_finds(found, "jump", 1.2025, 0.001)


def test_a_stiffness_that_avoids_zero_is_no_transition():
    assert locate(np.hypot(T - 1.2, 0.1) * M**2 + M**4, (0.5, 2)).verdict != "transition"


def test_a_tilted_double_well_jumps():
    assert_finds(locate(0.3 * (T - 1.2) * M - M**2 + M**4, (0.8, 2)), "jump", 1.2, 0.003)


@pytest.mark.parametrize("cubic", [0.5, 0.8])
def test_a_cubic_term_makes_one_jump_and_nothing_else(cubic):
    found = locate((T - 1.2) * M**2 - cubic * M**3 + M**4, (0.5, 2))
    assert_finds(found, "jump", 1.2 + cubic**2 / 4, 0.003)


@pytest.mark.parametrize(("cubic", "low", "kind"), [(0, 0.5, "continuous"), (1, 1.2, "jump")])
def test_exact_rows_on_a_coarse_grid_that_are_linear_in_the_control(cubic, low, kind):
    m, T = np.meshgrid(np.linspace(-1.2, 1.2, 12), np.linspace(low, 1.5 + cubic / 2, 9))
    table = {"m": m, "T": T, "f": (T - 1 + cubic / 4) * m**2 - cubic * m**3 + m**4}
    found = jp.transitions.locate(table, target="f", minimize="m", scan={"T": (0.5, 2)})
    assert_finds(found, kind, 1, 0.001)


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


def test_a_kink_far_from_a_drifting_minimum_on_scattered_rows():
    rng = np.random.default_rng(0)
    m, T = rng.uniform(-1, 1, 175), rng.uniform(1.5, 2, 175)
    x = m - 0.3 * (T - 1.5)
    table = {"m": m, "T": T, "f": np.minimum(np.log(T / 1.25) * x**2 + x**4, 0.5)}
    found = jp.transitions.locate(table, target="f", minimize="m", scan={"T": (1, 2)})
    assert_finds(found, "continuous", 1.25, 0.01)


def test_a_phase_that_returns_gives_two_transitions_at_every_deep_level():
    found = locate((T - 1.35) * (T - 1.1) * M**2 + M**4, (0.9, 2))
    assert_allclose([each.location for each in found.transitions], [1.1, 1.35], atol=0.003)
    assert_allclose(found.levels[2:], [[1.1, 1.35]] * 2, atol=0.02)


def test_error_bars_widen_the_interval():
    def width(error):
        table = {"m": M, "T": T, "f": (T - 1.4) * M**2 + M**4, "df": error + 0 * M}
        question = {"target": "f", "minimize": "m", "scan": {"T": (1, 2)}, "error": "df"}
        (found,) = jp.transitions.locate(table, **question).transitions
        return found.high - found.low

    assert width(1e-3) > 5 * width(1e-5)
    with pytest.raises(ValueError, match=r"row 0, column 'df'.*negative"):
        width(-1)


def test_the_minimum_its_curvature_and_their_derivatives():
    fit = locate((T - 2.3) * (M - 0.1) ** 2 + (M - 0.1) ** 4, (1.5, 2)).fit

    def order(T):
        low = jp.transitions.minimum(fit, "m", {"T": T})
        return abs(low.location - 0.1), low

    slope, low = jax.jit(jax.grad(order, has_aux=True))(1.8)
    assert_allclose(
        [abs(low.location - 0.1), low.value, low.curvature], [0.5, -1 / 16, 2], atol=1e-3
    )
    assert_allclose(slope, -0.5, atol=1e-3)


def zeros(gap, scan):
    x = np.linspace(0, 1, 11)
    return jp.transitions.locate({"x": x, "gap": gap(x)}, target="gap", zero=True, scan={"x": scan})


def test_changes_of_sign():
    found = zeros(lambda x: np.cos(3 * x), (-1, 2))
    locations = [each.location for each in found.transitions]
    assert_allclose(locations, np.pi / 6 * np.array([-1, 1, 3]), atol=1e-3)
    assert {each.kind for each in found.transitions} == {"zero"}
    assert zeros(np.exp, (-1, 2)).verdict == "none"
    assert zeros(lambda x: np.exp(-3 * x), (0, 50)).verdict == "undecided"
    noise = np.random.default_rng(0).normal(size=11)
    assert_finds(zeros(lambda x: 1.5 - x + noise / 100, (0, 2)), "zero", 1.5, 0.05)


@pytest.mark.parametrize("seed", range(3))
def test_noise_alone_leaves_it_undecided(seed):
    noise = np.random.default_rng(seed).normal(size=M.shape)
    assert locate(noise + 10 * seed * T, (1, 2)).verdict == "undecided"
    table = {"x": M[0, :11], "gap": noise[0, :11], "error": np.ones(11)}
    question = {"target": "gap", "zero": True, "scan": {"x": (-2, 2)}, "error": "error"}
    assert jp.transitions.locate(table, **question).verdict == "undecided"


def test_distance_leaves_it_undecided():
    assert locate(np.exp(T) * np.cosh(M), (-1e4, -1e3)).verdict == "undecided"


def test_another_input_is_asked_for():
    m, T, g = np.meshgrid(np.linspace(-1, 1, 13), np.linspace(1.5, 2, 5), [0.0, 0.5, 1.0])
    table = {"m": m, "T": T, "g": g, "f": (T - 1 - 0.4 * g) * m**2 + m**4}
    question = {"target": "f", "minimize": "m", "scan": {"T": (1, 2)}}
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
