"""Where the curves y L^−κ of neighbouring sizes cross, which is the classic check of a collapse."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from jaxphase.finite_size.inference import Posterior

_GRID, _TRIALS = 200, 100


class Crossing(NamedTuple):
    size: float  # the geometric mean of the two
    control: float
    error: float  # from the noise, and from the doubt in κ


def crossings(posterior: Posterior, index: int, near: float) -> list[Crossing]:
    """For each pair that crosses, the crossing closest to `near`."""
    target, exponents = posterior.targets[index], posterior.parameters(index).exponent
    curves = target.with_fitted_errors(np.median(posterior.draws[index], axis=0))
    random, found = np.random.default_rng(0), []
    # The first trial has the rows as they are.
    noise = random.standard_normal((len(curves.y), _TRIALS)) * (np.arange(_TRIALS) > 0)
    powers = np.append(np.median(exponents), random.choice(exponents, _TRIALS - 1))
    trials = curves.y[:, None] + np.c_[curves.error] * noise
    trials *= (curves.size[:, None] / curves.size.max()) ** -powers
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
            found.append(Crossing(np.sqrt(small * large), places[0], np.nanstd(places)))
    return found


def _zeros_near(grid: np.ndarray, differences: np.ndarray, near: float) -> np.ndarray:
    before, after = differences[:-1], differences[1:]
    share = before / np.where(before * after < 0, before - after, np.nan)
    places = grid[:-1, None] + share * (grid[1] - grid[0])
    nearest = np.nan_to_num(np.abs(places - near), nan=np.inf).argmin(axis=0)
    return places[nearest, np.arange(places.shape[1])]
