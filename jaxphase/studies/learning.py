"""What the functional paper's studies share: half-filled rings at W = 4, and what they teach."""

import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

from jaxphase import dft
from jaxphase.models import Spinless, disorder

WIDTH = 4.0

Temperatures = tuple[float, float] | None


def ring(sites: int, V: float = 1.0) -> Spinless:
    return Spinless(sites, sites // 2, V)


def unseen(sites: int, count: int = 100) -> Float[np.ndarray, "ring site"]:
    """Potentials that nothing is trained on."""
    return np.asarray(disorder(jax.random.key(1), (count, sites), WIDTH))


@functools.cache
def _data(sites: int, V: float, temperatures: Temperatures, quick: bool) -> dft.Dataset:
    count = 500 if quick else 4000
    return dft.sample(ring(sites, V), jax.random.key(2), count, WIDTH, temperatures)


@functools.cache
def learned(
    sites: int,
    kind: Any,
    radius: Any,
    quick: bool,
    V: float = 1.0,
    temperatures: Temperatures = None,
) -> Any:
    data = _data(sites, V, temperatures, quick)
    return dft.train(
        data, jax.random.key(3), kind=kind, radius=radius, steps=800 if quick else 6000
    )


def mean_error(predicted: ArrayLike, exact: ArrayLike) -> float:
    return float(np.abs(np.subtract(predicted, exact)).mean())
