"""The posterior of the scaling form: a scan for starting points, their modes, and then draws."""

import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize

from jaxphase.finite_size.ansatz import PRIOR, SHARED, Parameters, Rows, likelihood
from jaxphase.finite_size.target import Normal, Target, Units, host
from jaxphase.numerics import hamiltonian_monte_carlo
from jaxphase.numerics.checks import ConvergenceError
from jaxphase.numerics.threads import serial_blas, workers

_CHAINS = 2
_ROUNDS = (6, 35), (_CHAINS, 110)  # of L-BFGS: how many of the best points, and their evaluations
_OVERFLOW = 1e10  # stands for an infinite potential, from which a line search cannot step back
_RIVAL = 3  # in log posterior: a second mode that is this close gets a chain of its own
# z-scores in a fit with the row, and without. A lesser miss may be real, and only widens the noise.
_SUSPECT, _OUTLIER, _MOST_OUTLIERS = 4, 20, 3
_FEW_DRAWS = 40  # that a prediction averages over


@dataclasses.dataclass(frozen=True)
class Posterior:
    targets: tuple[Target, ...]
    draws: Float[np.ndarray, "target draw parameter"]  # standard normal variables

    @property
    def units(self) -> Units:
        return self.targets[0].units

    def parameters(self, index: int = 0) -> Parameters:
        return self.targets[index].prior.parameters(self.draws[index])

    def thinned(self, index: int) -> Normal:
        return self.draws[index][:: self.draws.shape[1] // _FEW_DRAWS]


def infer(targets: Sequence[Target]) -> Posterior:
    # A small table is cheap, and gets more draws for the same wait.
    draws = int(np.clip(12_000 // len(targets[0].rows.y), 110, 260))
    with serial_blas(), workers(_CHAINS) as over:
        modes, start = _modes(targets, over)
        for _ in range(_MOST_OUTLIERS):
            # A mode may have bent itself around an outlier, which the plain start has not.
            suspect = _suspect(targets, start) or _suspect(targets, modes[0])
            if suspect is None:
                break
            index, row = suspect
            rest = [each.without(row) if i == index else each for i, each in enumerate(targets)]
            others, start = _modes(rest, over)
            if abs(targets[index].z_scores(_split(others[0], len(rest))[index])[row]) < _OUTLIER:
                break
            targets, modes = rest, others

        def chain(index: int) -> np.ndarray:
            mode, random = modes[index % len(modes)], np.random.default_rng(index)
            return hamiltonian_monte_carlo.sample(_Potential(targets), mode, draws, random)

        points = np.vstack(list(over(chain, range(_CHAINS))))
    return Posterior(tuple(targets), _split(points, len(targets)))


def _modes(targets: Sequence[Target], over: Callable) -> tuple[list[Normal], Normal]:
    """The best local maximum of the posterior and those that rival it, and the best start."""
    potential, starts = _Potential(targets), _starts(targets)
    potential(starts[0])  # compiles, once for all threads
    values = np.array([value for value, _ in over(potential, starts)])
    if values.min() == _OVERFLOW:
        raise ConvergenceError("the scaling form overflows on these numbers. Check the columns.")
    ranked = starts[np.argsort(values)]
    one_per_location = np.sort(np.unique(ranked[:, 0], return_index=True)[1])
    points = list(ranked[one_per_location])
    for count, evaluations in _ROUNDS:
        descend = functools.partial(potential.descend, evaluations=evaluations * len(targets))
        found = sorted(over(descend, points[:count]), key=operator.itemgetter(0))
        points = [point for _, point in found]
    return [mode for value, mode in found if value < found[0][0] + _RIVAL], ranked[0]


def _suspect(targets: Sequence[Target], point: Normal) -> tuple[int, int] | None:
    """The target and row that the others predict worst, if that is far off."""
    misses = list(map(np.abs, map(Target.z_scores, targets, _split(point, len(targets)))))
    index = int(np.argmax([each.max() for each in misses]))
    return (index, int(misses[index].argmax())) if misses[index].max() > _SUSPECT else None


class _Potential:
    """−log posterior of the shared parameters, followed by each target's own."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self._data = jax.device_put([(each.prior, each.rows) for each in targets], host())

    def __call__(self, point: Normal) -> tuple[float, Normal]:
        parts = zip(_split(point, len(self._data)), self._data, strict=True)
        results = np.array([likelihood(normal, *data) for normal, data in parts])
        if not np.isfinite(results).all():
            return _OVERFLOW, point
        value, shared = np.split(results[:, : 1 + SHARED].sum(axis=0), [1])
        return value[0] + point @ point / 2, point + np.append(shared, results[:, 1 + SHARED :])

    def descend(self, start: Normal, evaluations: int) -> tuple[float, Normal]:
        options = {"maxfun": evaluations, "maxcor": 30, "ftol": 1e-6}
        found = minimize(self, start, jac=True, method="L-BFGS-B", options=options)
        return found.fun, found.x


def _split(points: Normal, targets: int) -> Normal:
    shared, own = points[..., :SHARED], np.split(points[..., SHARED:], targets, axis=-1)
    return np.array([np.concatenate([shared, each], axis=-1) for each in own])


def _starts(targets: Sequence[Target]) -> Float[np.ndarray, "start parameter"]:
    """A grid in Tc and ν, with the κ that makes the curves meet at Tc, and generous noise."""
    starts = []
    locations = [-1.2, *np.quantile(targets[0].rows.control, np.linspace(0, 1, 15)), 1.2]
    for location, nu in itertools.product(locations, (-1.0, 0.0, 1.0, 3.0)):
        point = [np.arcsinh(location / PRIOR["location"][1]), nu, 0, 0]
        for target in targets:
            own = dict.fromkeys(Parameters._fields[SHARED:], 0.0)
            exponent = _meeting_exponent(target.rows, location)
            own |= {"exponent": np.arcsinh(exponent / PRIOR["exponent"][1]), "noise": 2.5}
            point += own.values()
        starts.append(point)
    return np.array(starts)


def _meeting_exponent(rows: Rows, location: float) -> float:
    sizes = np.unique(rows.log_size)
    own = [rows.present & (rows.log_size == size) for size in sizes]
    values = np.abs([np.interp(location, rows.control[each], rows.y[each]) for each in own])
    return np.polyfit(sizes, np.log(values + 1e-6), 1)[0] if len(sizes) > 1 else 0.0
