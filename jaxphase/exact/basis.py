"""Occupation bases and the hops between their states. Host work, done once for a lattice."""

import itertools
import math

import numpy as np
from jaxtyping import Bool, Int


def configurations(sites: int, particles: int) -> Bool[np.ndarray, "state site"]:
    """Every way to place the particles, in the order of `_rank`."""
    count = math.comb(sites, particles)
    choices = itertools.combinations(range(sites - 1, -1, -1), particles)
    places = np.fromiter(itertools.chain.from_iterable(choices), np.int32, count * particles)
    occupied = np.zeros((count, sites), bool)
    np.put_along_axis(occupied, places.reshape(count, particles)[::-1], True, axis=1)
    return occupied


def hops(
    occupied: Bool[np.ndarray, "state site"], signs: list[int]
) -> tuple[Int[np.ndarray, "slot state"], Int[np.ndarray, "slot state"]]:
    """The states one hop from each state, and the matrix elements, which are 0 in spare slots.

    Bond i joins sites i and i + 1, and carries −signs[i]. One bond a site closes the ring.
    """
    count, sites = occupied.shape
    particles = int(occupied[0].sum())
    # States are ranked by binomials, not as bit patterns, so that 64 sites are no limit.
    binomials = np.array(
        [[min(math.comb(n, k), count) for k in range(particles + 1)] for n in range(sites)]
    )
    slots = min(len(signs), 2 * particles, 2 * (sites - particles))
    targets = np.tile(np.arange(count, dtype=np.uint32), (slots, 1))
    elements = np.zeros((slots, count), np.int8)
    used, behind = np.zeros(count, int), np.zeros(count, int)
    for site, sign in enumerate(signs):
        pair = [site, (site + 1) % sites]
        states = np.flatnonzero(occupied[:, pair[0]] != occupied[:, pair[1]])
        if site + 1 < sites:
            stride = binomials[site, behind[states]]
            reached = states + np.where(occupied[states, site], stride, -stride)
        else:
            hopped = occupied[states]
            hopped[:, pair] ^= True
            reached = _rank(hopped, binomials)
        targets[used[states], states] = reached
        elements[used[states], states] = -sign
        used[states] += 1
        behind += occupied[:, site]
    return targets, elements


def _rank(
    occupied: Bool[np.ndarray, "state site"], binomials: Int[np.ndarray, "site particle"]
) -> Int[np.ndarray, " state"]:
    """Σₖ C(site of the k-th particle, k)."""
    ordinal = np.cumsum(occupied, axis=1)
    return np.sum(occupied * binomials[np.arange(occupied.shape[1]), ordinal], axis=1)
