"""The usual lattices as graphs, with a spacing of 1 between nearest neighbours.

Bonds are listed site by site, and any second neighbours follow all the first ones.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxphase.graphs.graph import Graph
from jaxphase.numerics.checks import whole_number
from jaxphase.numerics.device import require_memory

# A bond of the unit cell: from one of its sites, by whole cells in x and y, to one of its sites.
_Step = tuple[int, int, int, int]
_Periodic = bool | tuple[bool, bool]
_ROOT_3 = 3**0.5


def chain(sites: int, periodic: bool = False, second_neighbours: bool = False) -> Graph:
    """Bonds (i, i + 1). A ring's last one is (L − 1, 0).

    Args:
        sites: The length L.
        periodic: Whether it is a ring, which needs 3 sites.
        second_neighbours: Whether to add the bonds (i, i + 2).

    Returns:
        The graph.

    Examples:
        >>> chain(3, periodic=True).bonds
        ((0, 1), (1, 2), (2, 0))
    """
    shells = [[(0, 1, 0, 0)], [(0, 2, 0, 0)]][: 1 + second_neighbours]
    return _lattice((sites, 1), (periodic, False), shells, np.eye(2))


def square(
    shape: tuple[int, int], periodic: _Periodic = False, second_neighbours: bool = False
) -> Graph:
    """Site (x, y) has the number x · Ly + y, and its bonds go to (x + 1, y) and then (x, y + 1).

    Args:
        shape: (Lx, Ly). A ladder has Ly = 2.
        periodic: For both directions, or a pair. A periodic one needs a length of 3.
        second_neighbours: Whether to add the diagonals.

    Returns:
        The graph.

    Examples:
        >>> square((6, 4), periodic=(True, True))
        Graph(24 sites, 48 bonds)
    """
    shells = [[(0, 1, 0, 0), (0, 0, 1, 0)], [(0, 1, 1, 0), (0, 1, -1, 0)]]
    return _lattice(shape, periodic, shells[: 1 + second_neighbours], np.eye(2))


def triangular(
    shape: tuple[int, int], periodic: _Periodic = False, second_neighbours: bool = False
) -> Graph:
    """Numbered like `square`, with a third bond from each site to (x + 1, y + 1).

    Args:
        shape: (Lx, Ly), along two axes at 120°.
        periodic: For both directions, or a pair. A periodic one needs a length of 3.
        second_neighbours: Whether to add the bonds of length √3.

    Returns:
        The graph.

    Examples:
        >>> triangular((4, 3), periodic=True)
        Graph(12 sites, 36 bonds)
    """
    first = [(0, 1, 0, 0), (0, 0, 1, 0), (0, 1, 1, 0)]
    shells = [first, [(0, 2, 1, 0), (0, 1, 2, 0), (0, 1, -1, 0)]][: 1 + second_neighbours]
    return _lattice(shape, periodic, shells, [[1, 0], [-1 / 2, _ROOT_3 / 2]])


def honeycomb(
    shape: tuple[int, int], periodic: _Periodic = False, second_neighbours: bool = False
) -> Graph:
    """Cell (x, y) holds the sites 2 (x · Ly + y) and the next, one of each sublattice.

    Args:
        shape: (Lx, Ly), in cells along two axes at 60°.
        periodic: For both directions, or a pair. A periodic one needs a length of 3.
        second_neighbours: Whether to add the bonds of length √3. They run anticlockwise around
            each hexagon, so one complex hopping on all of them is Haldane's.

    Returns:
        The graph.

    Examples:
        >>> honeycomb((3, 3), periodic=True)
        Graph(18 sites, 27 bonds)
    """
    around = (1, 0), (-1, 1), (0, -1)
    second = [
        (site, sign * x, sign * y, site) for site, sign in ((0, -1), (1, 1)) for x, y in around
    ]
    shells = [[(0, 0, 0, 1), (1, 1, 0, 0), (1, 0, 1, 0)], second][: 1 + second_neighbours]
    axes, basis = [[_ROOT_3, 0], [_ROOT_3 / 2, 3 / 2]], [[0, 0], [_ROOT_3 / 2, 1 / 2]]
    return _lattice(shape, periodic, shells, axes, basis)


def _lattice(
    shape: Any, periodic: Any, shells: Sequence[Sequence[_Step]], axes: Any, basis: Any = ((0, 0),)
) -> Graph:
    if np.shape(shape) != (2,) or np.shape(periodic) not in ((), (2,)):
        raise ValueError(
            f"shape is a pair, and periodic a flag or a pair: got {shape!r} and {periodic!r}"
        )
    lengths = np.array([whole_number(length, "a lattice's length", least=1) for length in shape])
    wraps, basis = np.broadcast_to(periodic, 2), np.array(basis, float)
    if wraps.dtype.kind not in "biu":
        raise TypeError(f"periodic takes True or False for each direction: got {wraps[0]}")
    for name, length, wrapped in zip("xy", lengths, wraps, strict=True):
        if wrapped and length < 3:
            raise ValueError(
                f"the periodic direction {name} needs a length of at least 3, or its closing bond "
                f"repeats: got {length}. Leave it open."
            )
    sites = len(basis) * int(lengths[0]) * int(lengths[1])
    require_memory(200 * sites * sum(map(len, shells)), f"a graph of {sites:,} sites", "Use fewer.")
    cells = np.indices(lengths.tolist()).reshape(2, -1).T
    bonds, vectors = [], []
    for steps in map(np.array, shells):
        start, move, end = steps[:, 0], steps[:, 1:3], steps[:, 3]
        reached = cells[:, None] + move
        cell, step = np.nonzero((wraps | ((reached >= 0) & (reached < lengths))).all(axis=2))
        target = reached[cell, step] % lengths @ (lengths[1], 1)
        bonds.append(np.c_[len(basis) * cell + start[step], len(basis) * target + end[step]])
        vectors.append((move @ axes + basis[end] - basis[start])[step])
    positions = ((cells @ axes)[:, None] + basis).reshape(-1, 2)
    try:
        return Graph(sites, np.vstack(bonds), positions, np.vstack(vectors))
    except ValueError as error:
        raise ValueError(
            f"a periodic direction is too short for second neighbours (5 is enough): {error}"
        ) from None
