"""Sites and the bonds between them."""

import functools
from typing import Any

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from jaxphase.numerics.checks import finite_reals, whole_number


class Graph:
    """Sites, numbered from 0, and the bonds between them. `jp.graphs` builds the usual ones.

    Args:
        sites: How many.
        bonds: Pairs (i, j). They keep their order, which `per_bond` follows, and their direction,
            which matters for complex hopping.
        positions: Of shape `(sites, 2)`, for plots. The default is a circle.
        displacements: The vector from i to j of each bond, of shape `(bonds, 2)`. The default is
            the difference of their positions, which a bond across a periodic edge does not have.

    Raises:
        ValueError: If a bond repeats, joins a site to itself, or names a missing site.

    Examples:
        >>> Graph(4, [(0, 1), (1, 2), (3, 1)])
        Graph(4 sites, 3 bonds)
    """

    def __init__(
        self,
        sites: int,
        bonds: Any,
        positions: Float[ArrayLike, "site 2"] | None = None,
        displacements: Float[ArrayLike, "bond 2"] | None = None,
    ) -> None:
        self._sites = whole_number(sites, "sites", least=1)
        self.ends = _checked_ends(self.sites, bonds)
        angles = 2 * np.pi * np.arange(self.sites) / self.sites
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        self.positions = _points(positions, circle, "positions")
        direct = self.positions[self.ends[1]] - self.positions[self.ends[0]]
        self.displacements = _points(displacements, direct, "displacements")
        for array in self.ends, self.positions, self.displacements:
            array.flags.writeable = False
        self._key = self.sites, self.ends.tobytes()

    @property
    def sites(self) -> int:
        return self._sites

    @property
    def bonds(self) -> tuple[tuple[int, int], ...]:
        return tuple(zip(*self.ends.tolist(), strict=True))

    @functools.cached_property
    def degrees(self) -> Int[np.ndarray, " site"]:
        return np.bincount(self.ends.ravel(), minlength=self.sites)

    @functools.cached_property
    def sublattices(self) -> Int[np.ndarray, " site"]:
        """0 or 1 for each site. They differ across every bond if they can, and else across most."""
        neighbours: list[list[int]] = [[] for _ in range(self.sites)]
        for i, j in self.bonds:
            neighbours[i].append(j)
            neighbours[j].append(i)
        colours = [-1] * self.sites
        for root in range(self.sites):
            queue = [root] if colours[root] < 0 else []
            for site in queue:  # breadth first
                if colours[site] < 0:
                    around = [colours[other] for other in neighbours[site]]
                    colours[site] = int(around.count(0) > around.count(1))
                    queue += [other for other in neighbours[site] if colours[other] < 0]
        return np.array(colours, np.int8)

    def __eq__(self, other: object) -> bool:
        """Positions do not enter the physics, and are not compared."""
        return isinstance(other, Graph) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"Graph({self.sites} sites, {self.ends.shape[1]} bonds)"


def _checked_ends(sites: int, bonds: Any) -> Int[np.ndarray, "2 bond"]:
    listed = bonds if hasattr(bonds, "shape") else list(bonds)
    complaint = "bonds must be pairs of site numbers, as in [(0, 1), (1, 2)]"
    if not isinstance(listed, np.ndarray) and any(np.shape(pair) != (2,) for pair in listed):
        raise ValueError(complaint)
    pairs = np.asarray(listed) if len(listed) else np.empty((0, 2), int)
    if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu":
        raise ValueError(f"{complaint}: got {pairs.dtype} of shape {pairs.shape}")
    low, high = np.sort(pairs.astype(np.int64)).T
    _, first, same = np.unique(low * sites + high, return_index=True, return_inverse=True)
    for faulty, fault in [
        ((low < 0) | (high >= sites), f"names a missing site: they run from 0 to {sites - 1}"),
        (low == high, "joins a site to itself. A site's own energy belongs in the potential"),
        (first[same] < np.arange(len(pairs)), "repeats bond {}. Each pair of sites is listed once"),
    ]:
        for index in np.flatnonzero(faulty)[:1]:
            pair = tuple(pairs[index].tolist())
            raise ValueError(f"bond {index}, {pair}, {fault.format(first[same[index]])}.")
    return np.ascontiguousarray(pairs.T, np.int32)


def _points(given: Any, default: np.ndarray, name: str) -> Float[np.ndarray, "point 2"]:
    points = default if given is None else np.array(finite_reals(given, name))
    if points.shape != default.shape:
        raise ValueError(f"{name} must have the shape {default.shape}: got {points.shape}")
    return points
