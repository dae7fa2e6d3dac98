"""All that is learned from a table of heights: its surfaces, and direct fits of what they show."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxphase import gp
from jaxphase.gp.inputs import FEWEST_POINTS
from jaxphase.numerics.farthest_points import farthest_points
from jaxphase.transitions.candidates import COORDINATES
from jaxphase.transitions.ensemble import Ensemble
from jaxphase.transitions.laws import ANALYTIC, OF_MINIMUM
from jaxphase.transitions.line import Line
from jaxphase.transitions.paths import Curve
from jaxphase.transitions.surface import Probe, Surface, points_at

_MOST_KNOTS, _SPREAD_KNOTS = 64, 8  # settings at which a probe is measured: all, or some an axis
# Empirical, from the polarons' bands and from Landau tables.
_WELL_SHARE = 1 / 3  # of the coordinate's range, that the well's surface takes
_FEWEST_IN_WELL = 6  # rows at each knot, which a quartic needs with one to spare
_LITTLE_NOISE = 1e-5  # of the target's std, that may smooth exact rows on a coarse grid
_CALM = 0.5  # rms z-score below which rows are smoother than the kernel takes them to be
_ASYMMETRY = 0.05  # of the relief, below which two sides are mirror images
_LARGEST_SHARED = 400  # rows, up to which a second search costs less than a second compilation


class Landscape:
    def __init__(self, fit: gp.Fit, search: Callable[..., gp.Fit]) -> None:
        """`search` is `gp.search` with the user's options, which gave `fit`."""
        self._search = search
        self.knots = _spread_out(np.unique(fit.x[:, 1:], axis=0))
        self.whole = self._smoothest(Surface(fit, _grid(fit.x[:, 0])))
        self.surfaces = [*self._well(), self.whole]
        self._measure = functools.cache(self._measured)
        self._direct = functools.cache(self._searched)

    def ensemble(self, probe: Probe, line: Line, near: float, thorough: bool) -> Ensemble:
        """The probe, read among the data and extrapolated on its own.

        The laws are of one control, so with more there is only the kernel search.
        """
        curve = self._measure(probe)
        search = self._direct(probe) if thorough or line.fixed else None
        laws = () if line.fixed and search else OF_MINIMUM if thorough else ANALYTIC
        return Ensemble.fit(curve, laws, search, line, near, np.copysign(1, curve.values.mean()))

    def estimate(self, probe: Probe, line: Line, control: float) -> tuple[float, float]:
        """The probe's value at one control, and half its 95% interval."""
        low, median, high = self.ensemble(probe, line, control, False).band(np.array([control]))
        return median[0], (high - low)[0] / 2

    def is_even_about(self, centre: float) -> bool:
        """Whether the data on one side of this coordinate mirror those on the other."""
        grid = self.whole.coordinates
        offsets = np.linspace(0, np.abs(grid[[0, -1]] - centre).min(), 9)
        left, right = (
            np.array([np.interp(places, grid, row) for row in self.whole.heights(self.knots)])
            for places in (centre - offsets, centre + offsets)
        )
        return bool(np.abs(left - right).max() < _ASYMMETRY * np.ptp(left, axis=1).max())

    def _measured(self, probe: Probe) -> Curve:
        """At each knot, from the surface that knows it best."""
        readings = [surface.read(probe, self.knots) for surface in self.surfaces]
        return Curve.read_off(self.knots, min(readings, key=lambda reading: np.mean(reading.std)))

    def _searched(self, probe: Probe) -> gp.Fit | None:
        settings, values, errors = self._measure(probe)
        if len(values) < FEWEST_POINTS or np.ptp(values) == 0:
            return None
        names = (self.whole.fit.columns or ())[1:]
        return self._search(
            dict(zip(names, settings.T, strict=True)), values, error=errors, fit_noise=False
        )

    def _smoothest(self, plain: Surface) -> Surface:
        """Or one with a little noise, if that is sharper between the rows.

        On a grid, exact data that are linear in a control are most likely under a kernel that
        fits each coordinate apart, since that has the lowest noise floor.
        """
        fit, blur = plain.fit, plain.blur(self.knots, plain.coordinates, order=0)
        floor = _LITTLE_NOISE * fit.y.std()
        if not np.median(fit.noise) ** 0.5 < floor < blur:
            return plain
        eased = Surface(
            self._refit(slice(None), np.hypot(fit.error, floor), fit), plain.coordinates
        )
        return eased if eased.blur(self.knots, plain.coordinates, order=0) < blur else plain

    def _well(self) -> list[Surface]:
        """A surface through the lowest rows alone, if something higher has set the lengths."""
        fit = self.whole.fit
        low = self._lowest_rows()
        if low.mean() > 1 - _WELL_SHARE or np.sqrt(np.mean(fit.surprises[low] ** 2)) > _CALM:
            return []
        errors = np.where(low, fit.error, 1e3 * np.ptp(fit.y))
        kept = low | (len(low) <= _LARGEST_SHARED)
        near = self._refit(kept, errors, fit, robust=False)
        well = Surface(near, _grid(fit.x[low, 0]))
        around = well.coordinates[well.heights(self.knots[0]).argmin(axis=0, keepdims=True)]
        own, wholes = (each.blur(self.knots[:1], around, order=2) for each in (well, self.whole))
        return [well] if own < wholes else []

    def _refit(self, rows: Any, errors: np.ndarray, fit: gp.Fit, **options: bool) -> gp.Fit:
        columns = dict(zip(fit.columns or (), fit.x[rows].T, strict=True))
        return self._search(columns, fit.y[rows], error=errors[rows], **options)

    def _lowest_rows(self) -> Bool[np.ndarray, " row"]:
        """Those below most of the surface at their own controls, wherever its minima lie."""
        fit, posterior = self.whole.fit, self.whole.posteriors[self.whole.fit.level]
        settings, index = np.unique(fit.x[:, 1:], axis=0, return_inverse=True)
        slices = posterior.mean(points_at(self.whole.coordinates[::2], settings[:, None]))
        ranks = np.mean(slices[index] < posterior.mean(fit.x)[:, None], axis=1)
        enough = min(_FEWEST_IN_WELL * len(self.knots) / len(ranks), 1)
        return ranks <= max(_WELL_SHARE, np.quantile(ranks, enough))


def _grid(coordinates: Float[np.ndarray, " row"]) -> Float[np.ndarray, " coordinate"]:
    return np.linspace(coordinates.min(), coordinates.max(), COORDINATES)


def _spread_out(settings: Float[np.ndarray, "point setting"]) -> Float[np.ndarray, "knot setting"]:
    """All of a few settings. Of many, each next one as far as can be from those before."""
    if len(settings) <= _MOST_KNOTS:
        return settings
    count = min(1 + _SPREAD_KNOTS ** settings.shape[1], _MOST_KNOTS)
    chosen = farthest_points(settings / np.ptp(settings, axis=0), count)
    return settings[np.sort(chosen)]
