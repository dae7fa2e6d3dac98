"""Seeded tables of an observable at several sizes, from Monte Carlo and from exact solutions.

The priors and thresholds of `collapse` were set on TUNING alone. HELD_OUT is for reporting.
"""

import zlib
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import eigh_tridiagonal, eigvalsh_tridiagonal
from scipy.special import gammaln, softmax

from benchmarks.monte_carlo import Columns, percolation, potts, simulation, vectors


class Class(NamedTuple):
    """A universality class, as some observables see it."""

    name: str
    nu: float
    omega: float  # of the leading correction
    exponents: dict[str, float]  # κ of each observable


class Family(NamedTuple):
    name: str
    universality: Class
    solve: Callable[[int, np.ndarray, np.random.Generator], Columns]
    sizes: tuple[int, ...]
    location: float  # of the transition, or of the scan if there is none
    reach: float  # half of a typical scan


class Case(NamedTuple):
    family: Family
    table: pd.DataFrame
    question: dict


def exact(observable: Callable[[int, float], float]) -> Callable[..., Columns]:
    return lambda size, controls, _: {"y": np.array([observable(size, t) for t in controls])}


def xy_chain_gap(anisotropy: float, size: int, field: float) -> float:
    """Of an open chain, by the Jordan-Wigner transformation."""
    hopping = (1 + anisotropy) * np.eye(size, k=1) + (1 - anisotropy) * np.eye(size, k=-1)
    return np.linalg.svd(2 * field * np.eye(size) + hopping, compute_uv=False)[-1]


def ising_ring_gap(size: int, field: float) -> float:
    """Between the two parities of the transverse-field Ising ring."""
    steps = np.arange(2 * size)
    modes = np.sqrt(1 + field**2 - 2 * field * np.cos(np.pi * steps / size))
    modes[0] = 1 - field
    return -np.sum((-1.0) ** steps * modes)


def ising_strip_length(size: int, temperature: float) -> float:
    """The correlation length along a cylinder of the square lattice, from Onsager's spectrum."""
    coupling, steps = 1 / temperature, np.arange(2 * size)
    bulk = np.cosh(2 * coupling) / np.tanh(2 * coupling)
    modes = np.arccosh(np.maximum(bulk - np.cos(np.pi * steps / size), 1))
    modes[0] = 2 * coupling + np.log(np.tanh(coupling))
    return -2 / np.sum((-1.0) ** steps * modes)


def curie_weiss(field: float, size: int, temperatures: np.ndarray, _: object) -> Columns:
    up = np.arange(size + 1)
    m = 2 * up / size - 1
    energy = -size * (m**2 / 2 + field * m)
    weights = softmax(-energy / temperatures[:, None] - gammaln(up + 1) - gammaln(size - up + 1), 1)
    return _magnet(weights, m, size)


def _magnet(weights: np.ndarray, m: np.ndarray, size: int) -> Columns:
    first, second, fourth = (weights @ np.abs(m) ** power for power in (1, 2, 4))
    return {"m": first, "chi": size * second, "binder": 1 - fourth / (3 * second**2)}


def ising_chain(size: int, temperatures: np.ndarray, _: object) -> Columns:
    """A ring, by counting the arrangements of `up` spins in a given number of domains."""
    up, domains = np.arange(size + 1), np.arange(1, size // 2 + 1)[:, None]
    ways = sum(
        gammaln(n) - gammaln(domains) - gammaln(n - domains + 1) for n in (up[1:-1], up[-2:0:-1])
    )
    mixed = np.exp(ways - 4 * domains / temperatures[:, None, None]) * size / domains
    weights = np.pad(mixed.sum(axis=1), ((0, 0), (1, 1)), constant_values=1)
    columns = _magnet(weights / weights.sum(axis=1, keepdims=True), 2 * up / size - 1, size)
    return columns | {"chi": columns["chi"] / temperatures}


def anderson_chain(size: int, strength: float) -> float:
    """The mean inverse participation ratio of all states, in 40 random potentials."""
    potentials = strength * np.random.default_rng(size).uniform(-0.5, 0.5, (40, size))
    states = (eigh_tridiagonal(potential, np.ones(size - 1))[1] for potential in potentials)
    return np.mean([np.sum(state**4, axis=0).mean() for state in states])


def directed_percolation(size: int, shares: np.ndarray, random: np.random.Generator) -> Columns:
    """The chance that a cluster of bonds survives for a time `size`, in 1 + 1 dimensions."""
    runs = 3000
    alive = np.ones((len(shares), runs, 1), bool)
    for _ in range(size):
        left, right = alive & (random.random((2, *alive.shape), np.float32) < shares[:, None, None])
        alive = np.pad(left, [(0, 0), (0, 0), (0, 1)]) | np.pad(right, [(0, 0), (0, 0), (1, 0)])
    survival = alive.any(axis=2).mean(axis=1)
    return {"y": survival, "dy": np.sqrt(survival * (1 - survival) / runs)}


def branching(size: int, offspring: float) -> float:
    """The chance that a Poisson branching process survives `size` generations."""
    return reduce(lambda alive, _: -np.expm1(-offspring * alive), range(size), 1.0)


def lipkin_gap(size: int, field: float) -> float:
    """Between the two parities of H = −2Sx²/N − 2h Sz."""
    spin, m = size / 2, np.arange(size + 1) - size / 2
    raising = np.sqrt(spin * (spin + 1) - m * (m + 1))
    diagonal = -(spin * (spin + 1) - m**2) / size - 2 * field * m
    beside = -raising[:-2] * raising[1:-1] / (2 * size)
    even, odd = (eigvalsh_tridiagonal(diagonal[p::2], beside[p::2])[0] for p in (0, 1))
    return odd - even


def spherical_chi(dimension: int, size: int, temperatures: np.ndarray, _: object) -> Columns:
    """1/z, where T ⟨1/(z + 2Σ(1 − cos k))⟩ = 1."""
    band = 2 - 2 * np.cos(2 * np.pi * np.arange(size) / size)
    modes = reduce(np.add.outer, [band] * dimension).ravel()
    low, high = np.full((2, len(temperatures)), [[-30.0], [10.0]])
    for _ in range(60):
        middle = (low + high) / 2
        above = temperatures * np.mean(1 / (np.exp(middle)[:, None] + modes), axis=1) > 1
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    return {"y": np.exp(-low)}


def dimerised_gap(size: int, dimerisation: float) -> float:
    """Of an open Su-Schrieffer-Heeger chain, whose edge states close it on one side."""
    hopping = 1 + dimerisation * (-1.0) ** np.arange(size - 1)
    return 2 * eigvalsh_tridiagonal(np.zeros(size), hopping)[size // 2]


def avoided_gap(size: int, field: float) -> float:
    """A ring whose gap never closes."""
    return np.sqrt((field - 1) ** 2 + 0.3**2 + 4 * field * np.sin(np.pi / (2 * size)) ** 2)


def _magnetic(name: str, nu: float, omega: float, dimension: int, beta_over_nu: float) -> Class:
    exponents = {"binder": 0, "m": -beta_over_nu, "chi": dimension - 2 * beta_over_nu}
    return Class(name, nu, omega, exponents)


ISING = _magnetic("Ising 2D", 1, 1.75, 2, 1 / 8)
POTTS = _magnetic("Potts 2D", 5 / 6, 0.8, 2, 2 / 15)
PERCOLATION = _magnetic("percolation 2D", 4 / 3, 1.5, 2, 5 / 48)
ISING_3D = _magnetic("Ising 3D", 0.62997, 0.83, 3, 0.51815)
XY_3D = _magnetic("XY 3D", 0.6717, 0.79, 3, 0.51905)
HEISENBERG_3D = _magnetic("Heisenberg 3D", 0.7116, 0.76, 3, 0.5189)
PERCOLATION_3D = _magnetic("percolation 3D", 0.8762, 1.6, 3, 0.47705)
MEAN_FIELD = _magnetic("mean field", 2, 0.5, 1, 1 / 4)
OPEN_GAP = Class("Ising 2D", 1, 1, {"y": -1})
RING_GAP = Class("Ising 2D", 1, 2, {"y": -1})
LENGTH = Class("Ising 2D", 1, 2, {"y": 1})
DIRECTED = Class("directed percolation", 1.733847, 1, {"y": -0.159464})
SPHERICAL = Class("spherical 3D", 1, 1, {"y": 2})
LIPKIN = Class("Lipkin", 1.5, 1 / 3, {"y": -1 / 3})
DIRAC = Class("Dirac", 1, 1, {"y": -1})
BRANCHING = Class("branching", 1, 1, {"y": -1})
NO_ORDER = _magnetic("none", np.nan, np.nan, 1, np.nan)
NO_SCALING = Class("none", np.nan, np.nan, {"y": np.nan})

_PLANE, _CUBE, _SHORT = (8, 12, 16, 24, 32, 40), (4, 6, 8, 10, 12, 14), (8, 12, 16, 24, 32, 48)
_LONG, _CHAIN = (16, 32, 64, 128, 256, 512), (8, 16, 32, 64, 96, 128)
_TIMES = 8, 12, 16, 32, 48, 64


def _lattice(
    lattice: str, name: str, update: Callable, kind: Any, universality: Class, *scan: float
) -> Family:
    solve, sizes = simulation(update, kind, lattice), _CUBE if lattice == "cubic" else _PLANE
    return Family(name.format(lattice), universality, solve, sizes, *scan)


TUNING = [
    _lattice("square", "{} Ising", potts, 2, ISING, 1.1345927, 0.1),
    _lattice("square", "{} Potts", potts, 3, POTTS, 0.9949729, 0.05),
    _lattice("cubic", "{} Ising", potts, 2, ISING_3D, 2.255762, 0.13),
    _lattice("square", "{} bonds", percolation, "bond", PERCOLATION, 0.5, 0.07),
    _lattice("square", "{} sites", percolation, "site", PERCOLATION, 0.592746, 0.07),
    Family("directed bonds", DIRECTED, directed_percolation, _TIMES, 0.6447002, 0.06),
    Family("open XY chain", OPEN_GAP, exact(partial(xy_chain_gap, 0.7)), _SHORT, 1, 0.15),
    Family("Ising ring", RING_GAP, exact(ising_ring_gap), (6, 8, 10, 12, 14, 16), 1, 0.25),
    Family("Ising strip", LENGTH, exact(ising_strip_length), (4, 6, 8, 10, 12, 16), 2.269185, 0.25),
    Family("Curie-Weiss", MEAN_FIELD, partial(curie_weiss, 0), _LONG, 1, 0.25),
    Family("Ising chain", NO_ORDER, ising_chain, _CHAIN, 0.85, 0.42),
    Family("cold Ising chain", NO_ORDER, ising_chain, _CHAIN, 0.72, 0.42),
    Family("magnet in a field", NO_ORDER, partial(curie_weiss, 0.1), _LONG, 1.1, 0.4),
    Family("paramagnet", NO_ORDER, partial(curie_weiss, 0), _LONG, 1.6, 0.25),
    _lattice("square", "{} Heisenberg", vectors, 3, NO_ORDER, 0.75, 0.25),
    Family("avoided gap", NO_SCALING, exact(avoided_gap), _SHORT, 1, 0.4),
]
HELD_OUT = [
    _lattice("triangular", "{} Ising", potts, 2, ISING, 1.8204785, 0.16),
    _lattice("honeycomb", "{} Ising", potts, 2, ISING, 0.7593257, 0.07),
    _lattice("triangular", "{} Potts", potts, 3, POTTS, 1.5849177, 0.08),
    _lattice("triangular", "{} bonds", percolation, "bond", PERCOLATION, 0.3472964, 0.06),
    _lattice("cubic", "{} sites", percolation, "site", PERCOLATION_3D, 0.3116077, 0.05),
    _lattice("cubic", "{} XY", vectors, 2, XY_3D, 2.201844, 0.14),
    _lattice("cubic", "{} Heisenberg", vectors, 3, HEISENBERG_3D, 1.442994, 0.1),
    Family("spherical model", SPHERICAL, partial(spherical_chi, 3), _SHORT, 3.956776, 0.4),
    Family("Lipkin model", LIPKIN, exact(lipkin_gap), _LONG, 1, 0.12),
    Family("dimerised chain", DIRAC, exact(dimerised_gap), _SHORT, 0, 0.15),
    Family("branching process", BRANCHING, exact(branching), _LONG, 1, 0.04),
    Family("spherical plane", NO_SCALING, partial(spherical_chi, 2), _SHORT, 2.2, 1.1),
    Family("Anderson chain", NO_SCALING, exact(anderson_chain), _SHORT, 3, 1.5),
    _lattice("cubic", "hot {} Potts", potts, 3, NO_ORDER, 2.3, 0.2),
    _lattice("triangular", "{} Heisenberg", vectors, 3, NO_ORDER, 1.2, 0.4),
]


def cases(family: Family, seed: int) -> list[Case]:
    """One run, with its own sizes and scan, and a question about each of its observables."""
    random = np.random.default_rng([zlib.crc32(family.name.encode()), seed])
    count = random.choice([3, 4, 4, 5, 5])
    sizes = np.sort(random.choice(family.sizes, count, replace=False))
    reach = family.reach * random.uniform(0.5, 1.2)
    centre = family.location + reach * random.uniform(-0.4, 0.4)
    points, narrowing, frames = random.integers(9, 16), random.choice([0, 0, 0.4]), []
    for size in sizes:
        controls = centre + reach * np.linspace(-1, 1, points) * (sizes[0] / size) ** narrowing
        columns = family.solve(int(size), controls, random)
        frames.append(pd.DataFrame({"L": size, "T": controls} | columns))
    table, found = pd.concat(frames, ignore_index=True), []
    for name, exponent in family.universality.exponents.items():
        if f"d{name}" not in table and (noise := random.choice([0, 0, 1e-3, 1e-2])):
            table[f"d{name}"] = noise * np.abs(table[name])
            table[name] += random.normal(0, table[f"d{name}"])
        question = {"target": name, "control": "T", "size": "L"}
        if f"d{name}" in table and random.random() < 0.8:
            question["error"] = f"d{name}"
        if exponent == 0 or (exponent % 1 == 0 and random.random() < 0.5):
            question["exponent"] = exponent
        found.append(Case(family, table, question))
    return found
