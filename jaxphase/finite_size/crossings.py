"""Where the curves y L^−κ of neighbouring sizes cross: the check that needs no fit."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from jaxphase.finite_size.curves import Curves

_GRID, _TRIALS = 200, 100


class Crossing(NamedTuple):
    size: float  # the geometric mean of the two
    control: float
    error: float  # from the error bars alone
    resolution: float  # how far interpolation between the rows may misplace it


def crossings(curves: Curves, exponent: float, near: float) -> list[Crossing]:
    """For each pair that crosses, the crossing that is closest to `near`."""
    random, found = np.random.default_rng(0), []
    noise = random.standard_normal((len(curves.y), _TRIALS)) * (np.arange(_TRIALS) > 0)
    errors = np.zeros_like(curves.y) if curves.error is None else curves.error
    trials = curves.y[:, None] + errors[:, None] * noise
    trials *= (curves.size[:, None] / curves.size.max()) ** -exponent
    splines = {}
    for size in curves.sizes:
        rows = np.flatnonzero(curves.size == size)
        controls, first = np.unique(curves.control[rows], return_index=True)
        if len(controls) > 1:
            splines[size] = PchipInterpolator(controls, trials[rows[first]])
    for (small, a), (large, b) in itertools.pairwise(splines.items()):
        low, high = max(a.x[0], b.x[0]), min(a.x[-1], b.x[-1])
        grid = np.linspace(low, high, _GRID)
        places = _zeros_near(grid, b(grid) - a(grid), near)
        if low < high and np.isfinite(places[0]):
            step = np.ptp(b.x) / (len(b.x) - 1)
            found.append(Crossing(np.sqrt(small * large), places[0], np.nanstd(places), step / 10))
    return found


def _zeros_near(grid: np.ndarray, differences: np.ndarray, near: float) -> np.ndarray:
    before, after = differences[:-1], differences[1:]
    share = before / np.where(before * after < 0, before - after, np.nan)
    places = grid[:-1, None] + share * (grid[1] - grid[0])
    nearest = np.nan_to_num(np.abs(places - near), nan=np.inf).argmin(axis=0)
    return places[nearest, np.arange(places.shape[1])]
