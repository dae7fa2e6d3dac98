"""A few overlapping sets of sites that hold every bond of a graph between them.

A ring is cut into two arcs that share their end sites, and a torus into three or four strips.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxphase.models import Graph

TILE = 32  # XLA's CPU backend unrolls shorter rows instead of vectorising them
_TRIES = 12
_HOPS_PER_REGION = 16  # rearranging a vector takes as long as this many hops: measured


class Region(NamedTuple):
    sites: Int[np.ndarray, " site"]  # rising
    bonds: Int[np.ndarray, " bond"]  # each belongs to one region


class Cover(NamedTuple):
    regions: list[Region]
    length: int  # of a vector, with its padding


def fillings(inside: int, sites: int, particles: int) -> range:
    """How many particles a region of `inside` sites can hold."""
    return range(max(0, particles - (sites - inside)), min(inside, particles) + 1)


@lru_cache(maxsize=16)
def cover(graph: Graph, particles: int) -> Cover:
    """The cheapest that a greedy search finds. Larger regions are fewer, but need more padding."""

    def cost(found: Cover) -> int:
        return found.length * (graph.ends.shape[1] + _HOPS_PER_REGION * len(found.regions))

    random, found = np.random.default_rng(0), []
    for attempt in range(_TRIES):
        for size in range(graph.sites // 2, min(graph.sites // 2 + 4, graph.sites)):
            ties = random.random(graph.sites) if attempt else np.linspace(0.9, 0, graph.sites)
            regions = _greedy(graph, size, ties)
            rows = max(_rows(len(region.sites), graph.sites, particles) for region in regions)
            found.append(Cover(regions, TILE * (rows + rows % 2)))
        if len(min(found, key=cost).regions) <= 2:
            break
    return min(found, key=cost)


def _rows(inside: int, sites: int, particles: int) -> int:
    return sum(
        math.comb(inside, n) * -(-math.comb(sites - inside, particles - n) // TILE)
        for n in fillings(inside, sites, particles)
    )


def _greedy(graph: Graph, size: int, ties: np.ndarray) -> list[Region]:
    """Each region grows by the site that brings most bonds which no region has yet."""
    left, regions = np.zeros((graph.sites, graph.sites), int), []
    left[*graph.ends] = left[*graph.ends[::-1]] = 1
    unseen = np.ones(graph.sites, bool)
    while left.any() or unseen.any():
        inside = np.zeros(graph.sites, bool)
        for _ in range(size):
            outside = left[:, ~inside].sum(axis=1)
            # Among equals, finish a site that has few bonds to go.
            score = 4 * left[:, inside].sum(axis=1) + (outside > 0) / (1 + outside) + ties / 50
            wanted = ~inside & (left.any(axis=1) | unseen)
            if wanted.any():
                inside[np.where(wanted, score, -1).argmax()] = True
        own = inside[graph.ends].all(axis=0) & (left[*graph.ends] > 0)
        regions.append(Region(np.flatnonzero(inside), np.flatnonzero(own)))
        left[np.ix_(inside, inside)], unseen[inside] = 0, False
    return regions
