"""Levels and thermal states of half-filled disordered spinless rings, beside QuSpin."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import jaxphase as jp
from benchmarks.exact import V, beside_quspin
from benchmarks.timing import Row

TEMPERATURES = np.geomspace(0.5, 10, 20)
THERMAL_BATCHES = (8, 1000), (10, 200), (12, 16), (14, 2), (14, 1)
LEVEL_BATCHES = (10, 1000, 4), (14, 100, 4), (18, 8, 4), (10, 200, None), (12, 16, None)


def run(with_peer: bool) -> Iterator[Row]:
    for sites, count in THERMAL_BATCHES:
        yield _thermal_states(jp.Spinless(sites, sites // 2, V), count, with_peer)
    for sites, count, levels in LEVEL_BATCHES:
        yield _levels(jp.Spinless(sites, sites // 2, V), count, levels, with_peer)


def _thermal_states(ring: jp.Spinless, count: int, with_peer: bool) -> Row:
    def ours(potentials: np.ndarray) -> tuple:
        state = jp.exact.thermal_state(ring, potentials, TEMPERATURES)
        return state.free_energy, state.density

    task = with_peer and (lambda peer: partial(peer.thermal_state, TEMPERATURES))
    return beside_quspin(ring, count, ", thermal", ours, task)


def _levels(ring: jp.Spinless, count: int, levels: int | None, with_peer: bool) -> Row:
    def ours(potentials: np.ndarray) -> tuple:
        return (jp.exact.spectrum(ring, potentials, levels),)

    task = with_peer and (lambda peer: partial(peer.spectrum, levels))
    return beside_quspin(ring, count, f", {levels or 'all'} levels", ours, task)
