"""Exact ground states of half-filled disordered clusters and spin rings, beside QuSpin."""

from collections.abc import Iterator

import jaxphase as jp
from benchmarks.exact import V, ground_states
from benchmarks.hubbard import U
from benchmarks.timing import Row


def run(with_peer: bool) -> Iterator[Row]:
    for length, count in (4, 128), (4, 16), (5, 8), (4, 1), (5, 1):
        model = jp.Spinless(jp.graphs.square((length, 4), periodic=True), 2 * length, V)
        yield ground_states(model, count, with_peer, f", {length} × 4 torus")
    yield ground_states(jp.XXZ(20, up=10), 16, with_peer, ", XXZ ring")
    for periodic, name in (False, "open"), (True, "torus"):
        model = jp.Hubbard(jp.graphs.square((4, 3), periodic), (6, 6), U)
        yield ground_states(model, 2, with_peer, f", 4 × 3 Hubbard, {name}")
