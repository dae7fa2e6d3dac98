"""Exact ground states of half-filled disordered rings, beside QuSpin."""

from collections.abc import Iterator

import jax
import numpy as np

import jaxphase as jp
from benchmarks.timing import Row, clock, clock_from_cold
from jaxphase.numerics.device import cores, on_cpu

V, WIDTH = 1.0, 4.0
BATCHES = (10, 4000), (14, 500), (18, 40), (22, 6), (10, 1), (14, 1), (18, 1), (22, 1)
ACCELERATOR_BATCHES = (10, 100_000), (14, 20_000), (18, 2000), (22, 100)


def run(with_peer: bool) -> Iterator[Row]:
    for sites, count in BATCHES + (() if on_cpu() or with_peer else ACCELERATOR_BATCHES):
        yield _rings(sites, count, with_peer)


def _rings(sites: int, count: int, with_peer: bool) -> Row:
    ring = jp.Spinless(sites, sites // 2, V)
    potentials = np.asarray(jp.disorder(jax.random.key(2000 + sites), (count, sites), WIDTH))
    job, repeats = f"{count} x {sites} sites", 15 if count == 1 and sites < 18 else 3
    jp.exact.hamiltonian.build.cache_clear()
    ours = clock_from_cold(lambda: jp.exact.ground_state(ring, potentials), repeats)
    if not with_peer:
        return Row(job, count, ours, None, "")

    from benchmarks import quspin_peer

    with quspin_peer.solver(cores()) as solve:
        peer = clock(lambda: solve(potentials, V), repeats)
    energy = np.abs(ours.result.energy - peer.result[:, 0]).max()
    density = np.abs(ours.result.density - peer.result[:, 1:]).max()
    return Row(job, count, ours, peer, f"agree to {energy:.0e} / {density:.0e}")
