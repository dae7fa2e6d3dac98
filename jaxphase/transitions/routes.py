"""Ways to extrapolate one quantity along a line, and how much each deserves to be believed."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxphase.gp import Fit, Prediction
from jaxphase.gp.posterior import Posterior
from jaxphase.transitions.belief import Belief, Measurement
from jaxphase.transitions.line import Line, Settings

TERMS, ORDERS = 3, 3  # in every probe, so that one compiled program serves them all
_HELD_OUT = 0.2  # of the settings
_OTHER_LEVEL = 0.3  # the weight of a level that the search did not choose
_WIDENING = 1.3  # of a fit's variance, for the parameters that it takes as known
_BEND = 0.05  # a likely bend across half the data, as a fraction of the change across it


class Probe(NamedTuple):
    """Σ weight · ∂ᵒʳᵈᵉʳ height(place + drift · control): a slope, a stiffness or a difference."""

    places: tuple[float, ...]
    weights: tuple[float, ...] = (1.0,)
    orders: tuple[int, ...] | int = 0
    drift: float = 0.0

    def at(self, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
        """The points and weights of a sum over a surface."""
        places = np.resize(self.places, TERMS) + self.drift * settings[..., :1]
        weights = np.zeros((TERMS, ORDERS))
        weights[range(len(self.weights)), self.orders] = self.weights
        return points_at(places, settings[..., None, :]), weights


def points_at(coordinates: np.ndarray, settings: Settings) -> Float[np.ndarray, "*batch input"]:
    return np.stack(np.broadcast_arrays(coordinates, *np.moveaxis(settings, -1, 0)), axis=-1)


@dataclasses.dataclass(frozen=True)
class Route:
    """A search whose target is the quantity itself, or a surface from which a probe takes it."""

    name: str
    fit: Fit

    @functools.cached_property
    def posteriors(self) -> list[Posterior]:
        return [level.posterior() for level in self.fit.levels]

    @functools.cached_property
    def trials(self) -> Callable[[bytes], list[Posterior]]:
        """Each level given only some rows, marked by an array's bytes. The last are remembered."""
        levels = self.fit.levels
        return functools.lru_cache(1)(
            lambda given: [level.posterior(np.frombuffer(given, bool)) for level in levels]
        )

    @property
    def settled(self) -> range:
        """The levels that should agree: the chosen one and all deeper, and two at the least."""
        count = len(self.fit.levels)
        return range(max(min(self.fit.level, count - 2), 0), count)

    def is_direct(self, settings: Settings) -> bool:
        return self.fit.x.shape[1] == settings.shape[-1]

    def read(self, probe: Probe, settings: Settings) -> Prediction:
        """By the chosen level."""
        return self.predict(self.posteriors[self.fit.level], probe, settings)

    def predict(self, posterior: Posterior, probe: Probe | None, settings: Settings) -> Prediction:
        if probe is None or self.is_direct(settings):
            return posterior.sums(settings[..., None, :], np.ones((1, 1)))
        return posterior.sums(*probe.at(settings))


def weigh_routes(
    routes: list[Route],
    probe: Probe | None,
    measured: Measurement,
    line: Line,
    near: float,
    count: int = 256,
) -> Belief:
    """Every level of every route, at `count` controls, weighed for its use at the control `near`.

    Each predicts the data closest to it without them. Its variance grows with its error there,
    and with how far they move it. Its weight is the inverse cube of its std at `near`.
    """
    controls = np.union1d(line.grid(*line.extent(margin=1.5), count - 3), [near, *line.known])
    distances = line.distances(measured.settings, near)
    radius = np.sort(distances)[max(int(_HELD_OUT * len(distances)) - 1, 0)] * (1 + 1e-9)
    settings, truth, error = (part[distances <= radius] for part in measured)
    tried = np.vstack([settings, line.settings(np.array(near))])
    at_near = controls.searchsorted(near)

    labels, curves, weights = [], [], []
    for route in routes:
        given = line.distances(route.fit.x[:, -settings.shape[1] :], near) > radius
        # A direct fit is no surer of a probe than the readings that it was given.
        readings = route.fit.error if route.is_direct(settings) else measured.errors
        least = readings[distances.argmin()] if probe else 0.0
        blinded = route.trials(given.tobytes())
        for level, (posterior, blind) in enumerate(zip(route.posteriors, blinded, strict=True)):
            trial = route.predict(blind, probe, tried)
            excess = np.mean((trial.mean[:-1] - truth) ** 2 / (trial.std[:-1] ** 2 + error**2))
            curve = route.predict(posterior, probe, line.settings(controls))
            std = _cautious(curve, controls, line, least, near)
            moved = (trial.mean[-1] - curve.mean[at_near]) ** 2
            moved /= std[at_near] * max(std[at_near], trial.std[-1])
            std *= np.sqrt(_WIDENING + excess + moved / 2)
            favour = 1 if level == route.fit.level else _OTHER_LEVEL
            curves.append((curve.mean, std))
            weights.append(favour / std[at_near] ** 3)
            labels.append((route.name, level in route.settled))
    names, settled = map(np.array, zip(*labels, strict=True))
    means, stds = np.swapaxes(curves, 0, 1)
    return Belief(controls, means, stds, np.divide(weights, sum(weights)), names, settled, measured)


def _cautious(
    curve: Prediction,
    controls: Float[np.ndarray, " control"],
    line: Line,
    least: float,
    near: float,
) -> Float[np.ndarray, " control"]:
    """A std that allows, as far as `near`, for a tilt and a bend that the data's error would hide.

    A kernel fitted to noisy data drops both, and is then far too sure of itself.
    """
    edge, half = np.clip(controls, *line.known), line.width / 2
    ends = *line.known, near
    beyond = np.abs(np.clip(controls, min(ends), max(ends)) - edge) / half
    error = np.maximum(np.interp(edge, controls, curve.std), least)
    change = np.ptp(np.interp(np.mean(line.known) + np.array([-half, half]), controls, curve.mean))
    # The factors are those of a line and a parabola through evenly spread points.
    tilt = error * (1 + 0.8 * beyond)
    bend = np.minimum(1.7 * error, _BEND * change / 2) * beyond * (beyond + 2)
    return np.hypot(np.maximum(curve.std, tilt), bend)
