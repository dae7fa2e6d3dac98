"""Exact ground states of half-filled disordered spinless rings, beside QuSpin."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

import jaxphase as jp
from benchmarks.timing import Row, clock, clock_from_cold
from jaxphase.exact.layouts import build
from jaxphase.models import Lattice
from jaxphase.numerics.allocation import cores
from jaxphase.numerics.device import on_cpu

V, WIDTH = 1.0, 4.0
BATCHES = (10, 4000), (14, 500), (18, 40), (22, 6), (10, 1), (14, 1), (18, 1), (22, 1)
ACCELERATOR_BATCHES = (10, 100_000), (14, 20_000), (18, 2000), (22, 100)
FLUX_BATCHES = (10, 2000), (14, 200), (18, 20)


def run(with_peer: bool) -> Iterator[Row]:
    for sites, count in BATCHES + (() if on_cpu() or with_peer else ACCELERATOR_BATCHES):
        yield ground_states(jp.Spinless(sites, sites // 2, V), count, with_peer)
    for sites, count in FLUX_BATCHES:
        yield ground_states(
            jp.Spinless(sites, sites // 2, V, flux=1.0), count, with_peer, ", flux 1"
        )
    ring = jp.Spinless(14, 7, V)
    yield beside_quspin(
        ring, 100, ", correlations", functools.partial(jp.exact.correlations, ring), None
    )
    response = jax.jit(jax.grad(lambda eps: (jp.exact.ground_state(ring, eps).density ** 2).sum()))
    yield beside_quspin(ring, 100, ", density's gradient", response, None)


def ground_states(ring: Lattice, count: int, with_peer: bool, note: str = "") -> Row:
    def ours(potentials: np.ndarray) -> tuple:
        state = jp.exact.ground_state(ring, potentials)
        return state.energy, state.density

    return beside_quspin(ring, count, note, ours, with_peer and (lambda peer: peer.ground_state))


def beside_quspin(
    ring: Lattice, count: int, note: str, solve: Callable[[np.ndarray], tuple], task: Any
) -> Row:
    """`solve` gives energies, and densities if any. `task` picks its match in `quspin_peer`."""
    key = jax.random.key(2000 + ring.sites)
    potentials = np.asarray(jp.disorder(key, (count, ring.sites), WIDTH))
    job = f"{count} x {ring.sites} sites{note}"
    build.cache_clear()
    ours = clock_from_cold(lambda: solve(potentials))
    if not task:
        return Row(job, count, ours, None, "")

    from benchmarks import quspin_peer

    flux = float(ring.flux) if "flux" in ring.couplings else None
    size = ring.sites, ring.graph.bonds
    same = quspin_peer.Lattice(type(ring).__name__, *size, float(ring.interaction), flux)
    with quspin_peer.solver(cores()) as theirs:
        peer = clock(lambda: theirs(task(quspin_peer), same, potentials))
    parts = (peer.result[..., 0], peer.result[..., 1:]) if len(ours.result) == 2 else [peer.result]
    errors = (np.abs(a - b).max() for a, b in zip(ours.result, parts, strict=True))
    return Row(job, count, ours, peer, "agree to " + " / ".join(f"{e:.0e}" for e in errors))
