"""Seeded Landau-type tables whose transition, or lack of one, is known in closed form."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

NOISES = (0.0, 1e-4, 1e-3, 1e-2)  # of the table's range
SHAPES = {
    "continuous": ("quartic", "band", "mean field", "ordered"),
    "jump": ("sextic", "cubic", "tilted"),
    "none": ("stiff", "saturating", "field"),
}


class Case(NamedTuple):
    table: dict[str, np.ndarray]
    scan: tuple[float, float]
    kind: str
    shape: str
    noise: float
    location: float  # NaN if there is no transition
    distance: float  # from the data, in their ranges
    width: float  # that range


def case(seed: int) -> Case:
    rng = np.random.default_rng(seed)
    kind, noise = list(SHAPES)[seed % 3], NOISES[seed // 3 % len(NOISES)]
    shape = str(rng.choice(SHAPES[kind]))
    low, width, side = rng.uniform(2, 3), rng.uniform(0.3, 0.7), rng.choice([-1, 1])
    edge, distance = low + width * (side > 0), rng.uniform(0.1, 1.2)
    critical = edge + side * distance * width

    coordinates, controls = [(17, 6), (21, 8), (13, 8)][rng.integers(3)]
    x, T = np.meshgrid(np.linspace(0, 1, coordinates), np.linspace(0, 1, controls))
    if rng.random() < 0.25:  # rows that form no grid
        x, T = rng.random((2, x.size))
        T = (T - T.min()) / np.ptp(T)
    x, T = x.ravel(), low + width * T.ravel()
    at_edge = shape not in ("cubic", "tilted", "field") and rng.random() < 0.3
    m = 1.25 * (x if at_edge else 2 * x - 1)
    drift = 0 if at_edge or rng.random() < 0.6 else rng.uniform(-0.15, 0.15) / width

    # r is 0 at the transition, and from 0.3 to 1 in the middle of the data.
    bend = [lambda t: t, np.log, lambda t: -1 / t, lambda t: t**2, np.exp][rng.integers(5)]
    r = (bend(T) - bend(critical)) / (bend(low + width / 2) - bend(critical)) * rng.uniform(0.3, 1)
    u = rng.uniform(0.5, 1.5) * (T / critical) ** rng.uniform(-2, 2)
    f = _energy(shape, rng)(m - drift * (T - low - width / 2), r, u)
    f = f + rng.normal() * np.ptp(f) / 2 * np.sin(T + rng.uniform(0, 6))
    table = {"m": m, "T": T, "f": f + noise * np.ptp(f) * rng.normal(size=f.size)}
    scan = sorted([low + width * (side < 0), edge + side * 1.5 * width])
    location = np.nan if kind == "none" else critical
    return Case(table, (scan[0], scan[1]), kind, shape, noise, location, distance, width)


def _energy(shape: str, rng: np.random.Generator) -> Callable:
    b, h = rng.uniform(0.6, 1.2), rng.uniform(0.05, 0.4)
    return {
        "quartic": lambda m, r, u: r * m**2 + u * m**4,
        "band": lambda m, r, u: u * (np.cos(4 * m) / 4 - (1 + r) * np.cos(2 * m)),
        "mean field": lambda m, r, u: u * (np.exp(r) * m**2 - np.log(np.cosh(2 * m)) / 2),
        "ordered": lambda m, r, u: u * (m**4 - r * m**2),
        "sextic": lambda m, r, u: u * ((r + b**2 / 4) * m**2 - b * m**4 + m**6),
        "cubic": lambda m, r, u: u * ((r + b**2 / 4) * m**2 - b * m**3 + m**4),
        "tilted": lambda m, r, u: u * (0.4 * r * m - b * m**2 + m**4),
        "stiff": lambda m, r, u: (h + r**2) * m**2 + u * m**4,
        "saturating": lambda m, r, u: b * np.exp(r - 1) * m**2 + u * m**4,
        "field": lambda m, r, u: r * m**2 + u * m**4 - h * m,
    }[shape]
