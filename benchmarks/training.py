"""Sampling and training on 10 sites at the defaults, with the mean errors at 14."""

import functools
from collections.abc import Iterator

import jax
import numpy as np

import jaxphase as jp
from benchmarks.functional import errors, potentials
from benchmarks.timing import Row, clock_from_cold

SMALL, LARGE = jp.Spinless(10, 5, 1.0), jp.Spinless(14, 7, 1.0)
GRID = np.linspace(1, 2, 5)


def run(with_peer: bool) -> Iterator[Row]:
    for temperatures, name in (None, "ground"), ((1, 2), "thermal"):
        sample = functools.partial(
            jp.dft.sample, SMALL, jax.random.key(2001), temperature_range=temperatures
        )
        data = clock_from_cold(sample, 1)
        yield Row(f"sample 2000 {name} states", 1, data, None, "")
        for kind in "kohn-sham", "orbital-free":
            train = functools.partial(jp.dft.train, data.result, jax.random.key(2002), kind=kind)
            ours = clock_from_cold(train, 1)
            mark = _thermal_errors if temperatures else _ground_errors
            yield Row(f"train {kind} on them", 1, ours, None, mark(ours.result))


def _ground_errors(functional: "jp.dft.Functional") -> str:
    eps = potentials(2000, 14)
    return errors(
        jp.dft.ground_state(LARGE, eps, functional=functional), jp.exact.ground_state(LARGE, eps)
    )


def _thermal_errors(functional: "jp.dft.Functional") -> str:
    eps = potentials(20, 14)
    ours, truth = (
        jp.dft.thermal_state(LARGE, eps, GRID, functional=functional),
        jp.exact.thermal_state(LARGE, eps, GRID),
    )
    mean = jax.tree.map(lambda a, b: np.abs(a - b).mean(), ours, truth)
    caloric = f"S {mean.entropy / 14:.1e}, C {mean.heat_capacity / 14:.1e}"
    return f"{mean.free_energy / 14:.1e} / {mean.density:.1e}; {caloric}"
