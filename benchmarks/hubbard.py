"""Exact ground states of half-filled disordered Hubbard rings, beside QuSpin."""

from collections.abc import Iterator

import jaxphase as jp
from benchmarks.exact import ground_states
from benchmarks.timing import Row

U = 4.0
BATCHES = (8, 200), (10, 20), (12, 2), (8, 1), (10, 1), (12, 1)


def run(with_peer: bool) -> Iterator[Row]:
    for sites, count in BATCHES:
        yield ground_states(jp.Hubbard(sites, (sites // 2, sites // 2), U), count, with_peer)
