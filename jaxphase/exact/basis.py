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

from jaxphase.models import Lattice


class Sector(NamedTuple):
    """All of a model that is fixed when its solver compiles."""

    sites: int
    species: tuple[int, ...]
    boundary: str
    has_flux: bool

    @staticmethod
    def of(model: Lattice) -> "Sector":
        return Sector(model.sites, model.species, model.boundary, model.flux is not None)

    @property
    def states(self) -> int:
        return math.prod(math.comb(self.sites, particles) for particles in self.species)

    def signs(self, particles: int) -> list[int]:
        """For each bond. Crossing the closing one reorders a fermion past all of its kind."""
        closing = [1 if particles % 2 else -1] if self.boundary == "ring" else []
        return [1] * (self.sites - 1) + closing


def configurations(sites: int, particles: int) -> Bool[np.ndarray, "state site"]:
    """Every way to place the particles."""
    count = math.comb(sites, particles)
    choices = itertools.combinations(range(sites - 1, -1, -1), particles)
    places = np.fromiter(itertools.chain.from_iterable(choices), np.int32, count * particles)
    occupied = np.zeros((count, sites), bool)
    np.put_along_axis(occupied, places.reshape(count, particles)[::-1], True, axis=1)
    return occupied


class Hops(NamedTuple):
    targets: Int[np.ndarray, "slot state"]
    elements: Int[np.ndarray, "slot state"]  # 0 in spare slots
    directions: Int[np.ndarray, "slot state"]  # +1 for c†ᵢ₊₁cᵢ, and −1 for its reverse


def hops(occupied: Bool[np.ndarray, "state site"], signs: list[int]) -> Hops:
    """The states one hop from each state.

    Bond i joins sites i and i + 1, and carries −signs[i]. One bond a site closes the ring.
    """
    count, sites = occupied.shape
    particles = int(occupied[0].sum())
    slots = min(len(signs), 2 * particles, 2 * (sites - particles))
    targets = np.tile(np.arange(count, dtype=np.uint32), (slots, 1))
    elements, directions = np.zeros((2, slots, count), np.int8)
    used = np.zeros(count, int)
    for site, sign in enumerate(signs):
        here, ahead = occupied[:, site], occupied[:, (site + 1) % sites]
        before, after = np.flatnonzero(here > ahead), np.flatnonzero(here < ahead)
        for states, reached, direction in (after, before, 1), (before, after, -1):
            place = used[states], states
            targets[place], elements[place], directions[place] = reached, -sign, direction
            used[states] += 1
    return Hops(targets, elements, directions)


def removals(
    occupied: Bool[np.ndarray, "state site"],
) -> tuple[Int[np.ndarray, "fewer site"], Int[np.ndarray, "fewer site"]]:
    """For each state with one particle fewer: the state that cᵢ takes to it, and the sign or 0."""
    sites, particles = occupied.shape[1], int(occupied[0].sum())
    fewer = configurations(sites, particles - 1) if particles else np.ones((0, sites), bool)
    sources = np.zeros(fewer.shape, np.uint32)
    for site in range(sites):
        sources[~fewer[:, site], site] = np.flatnonzero(occupied[:, site])
    odd = np.logical_xor.accumulate(fewer, axis=1)
    return sources, ~fewer * (1 - 2 * odd.astype(np.int8))
