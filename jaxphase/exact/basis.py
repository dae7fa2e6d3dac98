"""Occupation bases and the moves between their states. Host work, done once for a lattice.

States are in the order of their bit patterns. Adding, removing or moving a particle at given sites
keeps that order, so the k-th state that can make a move goes to the k-th that can result from it.
No pattern is ever stored, and 64 sites are no limit.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxphase.exact.number_operators import Carriers


def basis_states(sites: int, particles: int) -> Carriers:
    """Every way to place the particles. Each state's positions rise."""
    holes, carriers = 2 * particles > sites, min(particles, sites - particles)
    count = math.comb(sites, carriers)
    choices = itertools.combinations(range(sites - 1, -1, -1), carriers)
    falling = np.fromiter(itertools.chain.from_iterable(choices), np.int32, count * carriers)
    positions = falling.reshape(count, carriers)[:: 1 if holes else -1, ::-1]
    charges = np.full(carriers, -1 if holes else 1, np.int8)
    return Carriers(positions, charges, np.full(sites, holes, np.int8))


def configurations(sites: int, particles: int) -> Bool[np.ndarray, "state site"]:
    return np.asarray(basis_states(sites, particles).rows(), bool)


class Hops(NamedTuple):
    targets: Int[np.ndarray, "slot state"]
    elements: Int[np.ndarray, "slot state"]  # −1 times the fermions' sign, or 0 in spare slots
    directions: Int[np.ndarray, "slot state"]  # +1 for c†ⱼcᵢ on the bond (i, j), −1 for its reverse
    bonds: Int[np.ndarray, "slot state"]

    @classmethod
    def blank(cls, slots: int, states: int, bonds: int) -> "Hops":
        """A spare slot points at its own state, which is in the cache already."""
        targets = np.tile(np.arange(states, dtype=np.uint32), (slots, 1))
        elements, directions = np.zeros((2, slots, states), np.int8)
        return cls(targets, elements, directions, np.zeros_like(targets, np.min_scalar_type(bonds)))

    def sorted(self) -> "Hops":
        """Each state's negative elements come first, and its positive ones last."""
        order = np.argsort(self.elements, axis=0, kind="stable")
        return Hops(*(np.take_along_axis(table, order, axis=0) for table in self))


def hops(states: Carriers, ends: Int[np.ndarray, "2 bond"], fermions: bool) -> Hops:
    """The states one hop from each state. A fermion gets a sign for each one that it passes."""
    positions, holes, bond_count = states.positions, bool(states.background.any()), ends.shape[1]
    # A move is a bond taken from its first end, or, from `bond_count` on, from its second.
    starts, stops = ends.ravel(), ends[::-1].ravel()
    order, degrees = np.argsort(starts, kind="stable"), np.bincount(starts, minlength=states.sites)
    first = np.cumsum(degrees) - degrees
    found, taken = [np.empty((4, 0), np.int32)], np.zeros(len(positions), np.int32)
    for own, way in itertools.product(positions.T, range(degrees.max())):
        sources = np.flatnonzero(degrees[own] > way)
        moves = order[first[own[sources]] + way]
        free = (positions[sources] != stops[moves, None]).all(axis=1)
        sources, moves = sources[free], moves[free]
        others, start, stop = positions[sources], starts[moves, None], stops[moves, None]
        passed = ((others > np.minimum(start, stop)) & (others < np.maximum(start, stop))).sum(1)
        passed += holes * (np.abs(start - stop)[:, 0] - 1)
        found.append(np.array([sources, taken[sources], moves, passed], np.int32))
        taken[sources] += 1
    sources, slots, moves, passed = np.hstack(found)
    ranked = np.argsort(moves.astype(np.int64) * len(positions) + sources)

    table = Hops.blank(taken.max(), len(positions), bond_count)
    table.targets[slots[ranked], sources[ranked]] = sources[np.roll(ranked, len(ranked) // 2)]
    table.elements[slots, sources] = 2 * (passed % 2) * fermions - 1
    table.directions[slots, sources] = np.where((moves >= bond_count) != holes, 1, -1)
    table.bonds[slots, sources] = moves % max(bond_count, 1)
    return table


def reordering_signs(
    first: Bool[np.ndarray, "state site"], second: Bool[np.ndarray, "other site"]
) -> Int[np.ndarray, "state other"]:
    """From fermions in the order of their sites to one group of them before the other."""
    return (1 - 2 * (first @ np.cumsum(second, axis=1).T % 2)).astype(np.int8)


def removals(
    occupied: Bool[np.ndarray, "state site"], fermions: bool
) -> tuple[Int[np.ndarray, "fewer site"], Int[np.ndarray, "fewer site"]]:
    """For each state with one particle fewer: the state that cᵢ takes to it, and the sign or 0."""
    sites, particles = occupied.shape[1], int(occupied[0].sum())
    fewer = configurations(sites, particles - 1) if particles else np.ones((0, sites), bool)
    sources = np.zeros(fewer.shape, np.uint32)
    for site in range(sites):
        sources[~fewer[:, site], site] = np.flatnonzero(occupied[:, site])
    odd = np.logical_xor.accumulate(fewer, axis=1) & fermions
    return sources, ~fewer * (1 - 2 * odd.astype(np.int8))
