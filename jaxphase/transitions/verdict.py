"""Extrapolating a table, and judging what the extrapolation shows."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from jaxtyping import Bool, Float

from jaxphase import gp
from jaxphase.transitions.candidates import RESOLUTION, Candidate, find_candidates, minima
from jaxphase.transitions.findings import Findings, Transition
from jaxphase.transitions.problem import pose
from jaxphase.transitions.surface import Surface

_CONTROLS = 256  # points along a scan
_Z = 1.96  # standard deviations in half a 95% interval
_TOLERATED = 0.1  # doubt in the surface's shape, as a fraction of its relief
_DIFFERENCE = np.array([1, -1.0])


def locate(
    table: Any,
    *,
    target: str,
    minimize: str,
    scan: Mapping[str, tuple[float, float]],
    at: Mapping[str, float] | None = None,
    depth: int = 3,
) -> Findings:
    """Where along `scan` the minimum of `target` over the column `minimize` changes phase.

    `table` is a dict of columns, a DataFrame or a file's path. `at` holds any other inputs
    fixed, and `depth` goes to `gp.search`.

    >>> m, T = np.meshgrid(np.linspace(-1, 1, 9), np.linspace(1.5, 2, 6))
    >>> table = {"m": m, "T": T, "f": (T - 1.2) * m**2 + m**4}
    >>> found = locate(table, target="f", minimize="m", scan={"T": (1, 2)})
    >>> print(found.verdict, f"{found.transitions[0].location:.3f}")
    transition 1.200
    """
    problem = pose(table, target, minimize, scan, at or {})
    surface = Surface(gp.search(problem.inputs, problem.target, depth=depth), problem.fixed)
    trusted = _trusted_range(surface, problem.scan)
    low, high = max(trusted[0], problem.scan[0]), min(trusted[1], problem.scan[1])
    controls = np.linspace(low, high, _CONTROLS if low < high else 0)
    heights = surface.heights(controls)
    minimum = minima(surface.coordinates, heights)
    candidates = find_candidates(controls, surface.coordinates, heights) if low < high else []

    # Intervals may reach beyond the scan, which only says where to look.
    outcomes = [(c, _confirm(surface, c, np.linspace(*trusted, _CONTROLS))) for c in candidates]
    doubtful = [candidate.control for candidate, outcome in outcomes if outcome is None]
    for control in doubtful:
        if control < surface.known[0]:
            trusted = max(trusted[0], control), trusted[1]
        elif control > surface.known[1]:
            trusted = trusted[0], min(trusted[1], control)
    transitions = [t for _, t in outcomes if t and trusted[0] <= t.location <= trusted[1]]

    verdict: Literal["transition", "none", "undecided"] = "undecided"
    if transitions:
        verdict, reason = "transition", "it holds with another kernel and with fewer rows"
    elif doubtful:
        reason = f"a change near {doubtful[0]:.4g} does not stand out from the uncertainty"
    elif (low, high) != problem.scan:
        reason = "no transition where the fit can be trusted, but the scan reaches beyond that"
    elif not _stays_lowest(surface, controls, minimum):
        reason = "no transition is predicted, but another minimum cannot be ruled out"
    else:
        verdict, reason = "none", "one minimum stays the lowest over the whole scan"
    ends = float(trusted[0]), float(trusted[1])
    return Findings(verdict, reason, tuple(transitions), ends, surface.fit, controls, minimum)


def _sums_and_doubt(
    surface: Surface,
    controls: Float[np.ndarray, " control"],
    coordinates: Float[np.ndarray, "control pair 2"],
) -> tuple[Float[np.ndarray, "control pair"], Float[np.ndarray, "control pair"]]:
    """Differences of height, and how far they may be off by the fit's std or another kernel."""
    mean, std = surface.sums(controls[:, None], coordinates, _DIFFERENCE)
    other, _ = surface.at_other_level().sums(controls[:, None], coordinates, _DIFFERENCE)
    return mean, np.maximum(_Z * std, np.abs(other - mean))


def _trusted_range(surface: Surface, scan: tuple[float, float]) -> tuple[float, float]:
    """The data's range, and on from there while the surface's shape is known."""
    samples = surface.coordinates[::10]
    pairs = np.stack(np.broadcast_arrays(samples, samples[5]), axis=-1)[None]
    known = np.linspace(*surface.known, 5)
    relief = np.ptp(surface.sums(known[:, None], pairs, _DIFFERENCE)[0], axis=1).max()

    def reach(start: float, end: float) -> float:
        # Denser near the data, since a scan may be many times wider than can be trusted.
        controls = end - (end - start) * (1 - np.linspace(0, 1, 90) ** 2)
        shape, doubt = _sums_and_doubt(surface, controls, pairs)
        sure = doubt.max(axis=1) < _TOLERATED * np.maximum(np.ptp(shape, axis=1), relief)
        return controls[_leading(sure[1:])]

    low, high = surface.known
    return reach(low, min(low, scan[0])), reach(high, max(high, scan[1]))


def _leading(flags: Bool[np.ndarray, " n"]) -> int:
    return int(np.cumprod(flags).sum())


def _confirm(
    surface: Surface, candidate: Candidate, controls: Float[np.ndarray, " control"]
) -> Transition | None:
    """The candidate with its interval, if it is significant and other fits have it too.

    A Gaussian process is too sure of itself far from its data, so the interval also spans the
    shift from the runner-up kernel, and from leaving out the rows nearest the transition.
    """
    others = [surface.at_other_level()]
    if not surface.known[0] <= candidate.control <= surface.known[1]:
        others.append(surface.without_end(1 if candidate.control > surface.known[1] else -1))
    margin, std = surface.sums(controls, candidate.coordinates, candidate.weights)
    curves = [margin, margin - _Z * std, margin + _Z * std]
    curves += [
        other.sums(controls, candidate.coordinates, candidate.weights)[0] for other in others
    ]
    location, *rest = (_nearest_zero(controls, curve, candidate.control) for curve in curves)
    shifts = np.abs(np.array(rest) - location)
    grid_error = (controls[1] - controls[0]) / 100
    half_width = float(shifts[:2].max() + shifts[2:].max() + grid_error)
    if not half_width < (surface.known[1] - surface.known[0]):  # NaN where a zero is missing
        return None
    return Transition(location, location - half_width, location + half_width, candidate.kind)


def _nearest_zero(
    controls: Float[np.ndarray, " control"], values: Float[np.ndarray, " control"], near: float
) -> float:
    crossings = np.flatnonzero((values[:-1] > 0) != (values[1:] > 0))
    if len(crossings) == 0:
        return np.nan
    index = crossings[np.abs(controls[crossings] - near).argmin()]
    around = slice(max(index - 1, 0), index + 3)
    cubic = np.polynomial.Polynomial.fit(controls[around], values[around], len(values[around]) - 1)
    roots = cubic.roots()
    return float(roots[np.abs(roots - controls[index : index + 2].mean()).argmin()].real)


def _stays_lowest(
    surface: Surface,
    controls: Float[np.ndarray, " control"],
    minimum: Float[np.ndarray, " control"],
) -> bool:
    """Whether every distant coordinate lies above the minimum by more than the doubt."""
    samples, lowest = np.broadcast_arrays(surface.coordinates[::5], minimum[::5, None])
    rise, doubt = _sums_and_doubt(surface, controls[::5], np.stack([samples, lowest], axis=-1))
    distant = np.abs(samples - lowest) >= RESOLUTION * np.ptp(samples)
    return bool((rise > doubt)[distant].all())
