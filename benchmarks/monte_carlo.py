"""Cluster Monte Carlo on periodic lattices, for the tables that calibrate `collapse`.

All temperatures of one size advance together, as the blocks of one sparse graph.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

STEPS = {
    "square": [(1, 0), (0, 1)],
    "triangular": [(1, 0), (0, 1), (1, 1)],
    "honeycomb": [(1, 0), (0, 1)],  # a brick wall: every other bond across is left out
    "cubic": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
}
_BLOCKS = 20  # of the jackknife
Columns = dict[str, np.ndarray]


class Lattice(NamedTuple):
    sites: int
    first: np.ndarray  # the two ends of each bond
    second: np.ndarray

    @classmethod
    def of(cls, name: str, size: int) -> "Lattice":
        axes = range(len(STEPS[name][0]))
        index = np.arange(size ** len(axes)).reshape([size] * len(axes))
        ends = np.array([[index, np.roll(index, step, tuple(axes))] for step in STEPS[name]])
        kept = np.ones_like(ends[:, 0], bool)
        if name == "honeycomb":
            kept[0] = np.indices(index.shape).sum(0) % 2 == 0
        return cls(index.size, ends[:, 0][kept], ends[:, 1][kept])

    def clusters(self, active: np.ndarray) -> np.ndarray:
        """Labels of shape (copy, site), distinct between copies, from bonds (copy, bond)."""
        copy, bond = np.nonzero(active)
        ends = copy * self.sites + self.first[bond], copy * self.sites + self.second[bond]
        graph = coo_array((np.ones(len(bond)), ends), shape=[len(active) * self.sites] * 2)
        return connected_components(graph, directed=False)[1].reshape(len(active), -1)


def potts(
    states: int, lattice: Lattice, temperatures: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """m² after each Swendsen-Wang sweep of H = −Σ δ(σᵢ, σⱼ)."""
    spins = np.zeros((len(temperatures), lattice.sites), np.int8)
    while True:
        alike = spins[:, lattice.first] == spins[:, lattice.second]
        labels = lattice.clusters(
            alike & (1 / temperatures > random.exponential(size=alike.shape).T).T
        )
        spins = random.integers(states, size=labels.max() + 1, dtype=np.int8)[labels]
        shares = np.array([np.mean(spins == state, axis=1) for state in range(states)])
        yield np.abs(states * np.sum(shares**2, axis=0) - 1) / (states - 1)


def vectors(
    components: int, lattice: Lattice, temperatures: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """m² after each sweep of H = −Σ Sᵢ·Sⱼ, by Wolff's embedding of Ising spins."""
    spins = np.full((len(temperatures), lattice.sites, components), components**-0.5)
    while True:
        normal = random.normal(size=components)
        normal /= np.linalg.norm(normal)
        along = spins @ normal
        coupling = 2 * along[:, lattice.first] * along[:, lattice.second] / temperatures[:, None]
        labels = lattice.clusters(random.exponential(size=coupling.shape) < coupling)
        flipped = random.integers(2, size=labels.max() + 1)[labels]
        spins -= 2 * (flipped * along)[..., None] * normal
        yield np.sum(spins.mean(axis=1) ** 2, axis=1)


def percolation(
    kind: str, lattice: Lattice, shares: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """The squared share of the largest cluster. Sites have the same draws at every p, as in
    Newman and Ziff's method, so that their errors are correlated along a curve."""
    while True:
        if kind == "site":
            present = random.random(lattice.sites) < shares[:, None]
            active = present[:, lattice.first] & present[:, lattice.second]
        else:
            active = random.random((len(shares), len(lattice.first))) < shares[:, None]
        labels = lattice.clusters(active)
        yield (np.bincount(labels.ravel())[labels].max(axis=1) / lattice.sites) ** 2


def moments(squares: Iterator[np.ndarray], sweeps: int, sites: int) -> Columns:
    """⟨|m|⟩, N⟨m²⟩ and Binder's ratio, with jackknife errors, after a tenth more to thermalise."""
    series = np.array([next(squares) for _ in range(sweeps + sweeps // 10)])[-sweeps:]
    blocks = np.array([series**power for power in (0.5, 1, 2)]).reshape(
        3, _BLOCKS, -1, series.shape[1]
    )
    means = blocks.mean(axis=2)
    first, second, fourth = (means.sum(axis=1, keepdims=True) - means) / (_BLOCKS - 1)
    estimates = {"m": first, "chi": sites * second, "binder": 1 - fourth / (3 * second**2)}
    columns = {name: values.mean(axis=0) for name, values in estimates.items()}
    return columns | {
        f"d{name}": values.std(axis=0) * np.sqrt(_BLOCKS - 1) for name, values in estimates.items()
    }


def simulation(update: Callable, detail: int | str, lattice: str) -> Callable[..., Columns]:
    def run(size: int, controls: np.ndarray, random: np.random.Generator) -> Columns:
        graph = Lattice.of(lattice, size)
        return moments(update(detail, graph, controls, random), 2000, graph.sites)

    return run
