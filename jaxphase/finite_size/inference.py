"""The posterior of the scaling form: a scan for starting points, their modes, and then draws."""

import dataclasses
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.optimize import minimize

from jaxphase.finite_size.ansatz import (
    PRIOR,
    SHARED,
    Parameters,
    Prior,
    Rows,
    conditional,
    likelihood,
)
from jaxphase.finite_size.binning import binned
from jaxphase.finite_size.curves import Curves
from jaxphase.numerics import hamiltonian_monte_carlo
from jaxphase.numerics.checks import ConvergenceError
from jaxphase.numerics.compiled_programs import make_room_for
from jaxphase.numerics.threads import serial_blas, workers

_CHAINS, _STARTS, _ITERATIONS = 2, 4, 60
_RIVAL = 3  # in log posterior: a second mode that is this close gets a chain of its own
_OUTLIER, _MOST_OUTLIERS = 5, 3  # a leave-one-out z-score; rows of one target
_FEW_DRAWS = 40  # that a prediction averages over
_PADDING = 8  # rows are padded to a multiple, so that similar tables share a compiled program
_Normal = Float[np.ndarray, "... parameter"]


class Units(NamedTuple):
    """Those in which the control spans −1 to 1, and the largest size is 1."""

    centre: float
    half_range: float
    largest: float

    @classmethod
    def of(cls, curves: Curves) -> "Units":
        low, high = curves.control.min(), curves.control.max()
        return cls((low + high) / 2, (high - low) / 2, curves.size.max())

    def scaled(self, control: Any, size: Any) -> tuple[Any, Any]:
        return (control - self.centre) / self.half_range, np.log(size / self.largest)


@dataclasses.dataclass(frozen=True)
class Target:
    curves: Curves  # as fitted, and so binned if they were long
    units: Units
    scale: float  # of y
    prior: Prior
    rows: Rows

    @classmethod
    def of(cls, curves: Curves, units: Units, fixed: dict[str, float | None]) -> "Target":
        changed = {name: (value, 0.0) for name, value in fixed.items() if value is not None}
        spans = pd.Series(curves.y).groupby(curves.size).transform(np.ptp).to_numpy()
        spans = np.where(spans > 0, spans, spans.max() or np.ptp(curves.y))
        scale, fitted = spans[-1], binned(curves, spans if curves.error is None else curves.error)
        if curves.error is None:
            changed |= dict.fromkeys(["error_bars", "correlated"], PRIOR["noise"])
        count = -(-len(fitted.y) // _PADDING) * _PADDING
        make_room_for((__name__, count))
        kept = fitted.take(np.arange(count) % len(fitted.y))
        assert kept.error is not None
        rows = Rows(
            *units.scaled(kept.control, kept.size),
            kept.y / scale,
            kept.error / scale,
            np.arange(count) < len(fitted.y),
        )
        # Where scans narrow as the size grows, x spans less than the control does.
        reach = pd.Series(rows.control * np.exp(rows.log_size)).groupby(kept.size).agg(np.ptp).max()
        changed["shift"] = 0, PRIOR["shift"][1] * reach / 2
        changed["x_scale"] = PRIOR["x_scale"][0] * reach / 2, PRIOR["x_scale"][1]
        return cls(fitted, units, scale, Prior.of(**changed), rows)

    def predict(
        self, normal: _Normal, control: np.ndarray, log_size: np.ndarray, limit: bool = False
    ) -> Float[np.ndarray, "2 point"]:
        """The mean and std at one draw. Both inputs are in `units`."""
        count, zeros = len(self.rows.y), np.zeros(len(self.rows.y))
        chunks = [np.resize(each, (-(-len(each) // count), count)) for each in (control, log_size)]
        parts = [
            self._conditional(normal, Rows(t, size, zeros, zeros, np.full(count, not limit)))[:2]
            for t, size in zip(*chunks, strict=True)
        ]
        return self.scale * np.hstack(parts)[:, : len(control)]

    def scaling_function(self, normal: _Normal, x: np.ndarray) -> Float[np.ndarray, " point"]:
        """f(x), which is the curve of the largest size if all corrections are taken off."""
        return self.predict(normal, x, np.zeros_like(x), limit=True)[0]

    def z_scores(self, normal: _Normal) -> Float[np.ndarray, " row"]:
        return self._conditional(normal, self.rows)[2, : len(self.curves.y)]

    @property
    def outliers(self) -> Curves:
        return self.curves.take(~self.rows.present[: len(self.curves.y)])

    def without_outlier(self, normal: _Normal) -> "Target":
        misses = np.abs(self.z_scores(normal))
        present = self.rows.present & (np.arange(len(self.rows.y)) != misses.argmax())
        cleaned = dataclasses.replace(self, rows=self.rows._replace(present=present))
        return cleaned if misses.max() > _OUTLIER else self

    def _conditional(self, normal: _Normal, at: Rows) -> np.ndarray:
        with jax.default_device(_host()):
            return np.asarray(conditional(normal, self.prior, self.rows, at))


@dataclasses.dataclass(frozen=True)
class Posterior:
    targets: tuple[Target, ...]
    draws: Float[np.ndarray, "target draw parameter"]  # standard normal variables

    @property
    def units(self) -> Units:
        return self.targets[0].units

    def parameters(self, index: int = 0) -> Parameters:
        return self.targets[index].prior.parameters(self.draws[index])

    def thinned(self, index: int) -> _Normal:
        return self.draws[index][:: self.draws.shape[1] // _FEW_DRAWS]


def infer(targets: Sequence[Target]) -> Posterior:
    # A small table is cheap, and gets more draws for the same wait.
    draws = int(np.clip(12_000 // len(targets[0].rows.y), 110, 260))
    with serial_blas(), workers(_CHAINS) as over:
        modes = _modes(targets, over)
        for _ in range(_MOST_OUTLIERS):
            cleaned = list(map(Target.without_outlier, targets, _split(modes[0], len(targets))))
            if all(map(operator.is_, cleaned, targets)):
                break
            targets, modes = cleaned, _modes(cleaned, over)

        def chain(index: int) -> np.ndarray:
            mode, random = modes[index % len(modes)], np.random.default_rng(index)
            return hamiltonian_monte_carlo.sample(_Potential(targets), mode, draws, random)

        points = np.vstack(list(over(chain, range(_CHAINS))))
    return Posterior(tuple(targets), _split(points, len(targets)))


def _modes(targets: Sequence[Target], over: Callable) -> list[_Normal]:
    """The best local maximum of the posterior, and then those that rival it."""
    potential, starts = _Potential(targets), _starts(targets)
    potential(starts[0])  # compiles, once for all threads
    values = np.array([value for value, _ in over(potential, starts)])
    if not np.isfinite(values).any():
        raise ConvergenceError("the scaling form overflows on these numbers. Check the columns.")
    ranked = starts[np.argsort(values)]
    one_per_location = np.sort(np.unique(ranked[:, 0], return_index=True)[1])
    found = list(over(potential.descend, ranked[one_per_location[:_STARTS]]))
    found.sort(key=operator.itemgetter(0))
    return [mode for value, mode in found if value < found[0][0] + _RIVAL]


class _Potential:
    """−log posterior of the shared parameters, followed by each target's own."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self._data = jax.device_put([(each.prior, each.rows) for each in targets], _host())

    def __call__(self, point: _Normal) -> tuple[float, _Normal]:
        parts = zip(_split(point, len(self._data)), self._data, strict=True)
        results = np.array([likelihood(normal, *data) for normal, data in parts])
        if not np.isfinite(results).all():
            return np.inf, point
        value, shared = np.split(results[:, : 1 + SHARED].sum(axis=0), [1])
        return value[0] + point @ point / 2, point + np.append(shared, results[:, 1 + SHARED :])

    def descend(self, start: _Normal) -> tuple[float, _Normal]:
        options = {"maxfun": _ITERATIONS * len(self._data), "maxcor": 30, "ftol": 1e-5}
        bounds = [(-6, 6)] * len(start)
        found = minimize(self, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return found.fun, found.x


def _split(points: _Normal, targets: int) -> _Normal:
    shared, own = points[..., :SHARED], np.split(points[..., SHARED:], targets, axis=-1)
    return np.array([np.concatenate([shared, each], axis=-1) for each in own])


def _starts(targets: Sequence[Target]) -> Float[np.ndarray, "start parameter"]:
    """A grid in Tc and ν, with the κ that makes the curves meet at Tc, and generous noise."""
    starts = []
    locations = [-1.2, *np.quantile(targets[0].rows.control, np.linspace(0, 1, 15)), 1.2]
    for location, nu in itertools.product(locations, (-1.0, 0.0, 1.0)):
        point = [np.arcsinh(location / PRIOR["location"][1]), nu, 0, 0]
        for target in targets:
            own = dict.fromkeys(Parameters._fields[SHARED:], 0.0)
            exponent = _meeting_exponent(target.rows, location)
            own |= {"exponent": np.arcsinh(exponent / PRIOR["exponent"][1]), "noise": 2}
            point += own.values()
        starts.append(point)
    return np.array(starts)


def _meeting_exponent(rows: Rows, location: float) -> float:
    sizes = np.unique(rows.log_size)
    own = [rows.present & (rows.log_size == size) for size in sizes]
    values = np.abs([np.interp(location, rows.control[each], rows.y[each]) for each in own])
    return np.polyfit(sizes, np.log(values + 1e-6), 1)[0] if len(sizes) > 1 else 0.0


def _host() -> jax.Device:
    """Thousands of small factorisations in a row would only wait for an accelerator."""
    return jax.local_devices(backend="cpu")[0]
