"""Extrapolating a table, and judging what the extrapolation shows."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from jaxtyping import Float

from jaxphase import gp
from jaxphase.transitions.candidates import RESOLUTION, find_candidates, minima, too_coarse
from jaxphase.transitions.evidence import Z, weigh
from jaxphase.transitions.findings import Findings
from jaxphase.transitions.problem import pose
from jaxphase.transitions.surface import Surface

_CONTROLS = 256  # points along a scan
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
    controls = surface.controls(low, high, _CONTROLS) if low < high else np.empty(0)
    controls, heights = _resolved(surface, controls)
    minimum = minima(surface.coordinates, heights)
    candidates = find_candidates(controls, surface.coordinates, heights) if low < high else []

    # Intervals may reach beyond the scan, which only says where to look.
    transitions, doubtful = weigh(surface, candidates, surface.controls(*trusted, _CONTROLS))
    for control in doubtful:
        if control < surface.known[0]:
            trusted = max(trusted[0], control), trusted[1]
        elif control > surface.known[1]:
            trusted = trusted[0], min(trusted[1], control)
    transitions = [t for t in transitions if trusted[0] <= t.location <= trusted[1]]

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


def _resolved(
    surface: Surface, controls: Float[np.ndarray, " control"]
) -> tuple[Float[np.ndarray, " finer"], Float[np.ndarray, "finer coordinate"]]:
    """The heights, on a grid refined wherever a weak jump could hide between two controls."""
    heights = surface.heights(controls)
    for _ in range(2):
        rows = too_coarse(heights)
        if len(rows) == 0:
            break
        extra = np.linspace(controls[rows], controls[rows + 1], 9)[1:-1].ravel()
        controls, order = np.unique(np.append(controls, extra), return_index=True)
        heights = np.vstack([heights, surface.heights(extra)])[order]
    return controls, heights


def _sums_and_doubt(
    surface: Surface,
    controls: Float[np.ndarray, " control"],
    coordinates: Float[np.ndarray, "control pair 2"],
) -> tuple[Float[np.ndarray, "control pair"], Float[np.ndarray, "control pair"]]:
    """Differences of height, and how far they may be off by the fit's std or another kernel."""
    mean, std = surface.sums(controls[:, None], coordinates, _DIFFERENCE)
    other, _ = surface.at_other_level().sums(controls[:, None], coordinates, _DIFFERENCE)
    return mean, np.maximum(Z * std, np.abs(other - mean))


def _trusted_range(surface: Surface, scan: tuple[float, float]) -> tuple[float, float]:
    """The data's range, and on from there while the surface's shape is known."""
    samples = surface.coordinates[::10]
    pairs = np.stack(np.broadcast_arrays(samples, samples[5]), axis=-1)[None]
    known = np.linspace(*surface.known, 5)
    relief = np.ptp(surface.sums(known[:, None], pairs, _DIFFERENCE)[0], axis=1).max()

    def reach(start: float, end: float) -> float:
        if start == end:
            return start
        controls = surface.controls(start, end, 90)
        shape, doubt = _sums_and_doubt(surface, controls, pairs)
        sure = doubt.max(axis=1) < _TOLERATED * np.maximum(np.ptp(shape, axis=1), relief)
        return controls[np.cumprod(sure[1:]).sum()]

    low, high = surface.known
    return reach(low, min(low, scan[0])), reach(high, max(high, scan[1]))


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
