"""How a call is timed, and how timings are printed."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Timing(NamedTuple):
    first: float  # seconds, with compilation or set-up
    warm: float  # the median of the later calls
    result: Any


class Row(NamedTuple):
    job: str
    items: int  # warm times are given for each
    ours: Timing
    peer: Timing | None
    accuracy: str


def clock(call: Callable[[], Any], repeats: int | None = None) -> Timing:
    """Unless told, it repeats the call 15 times if it takes under 20 ms, else 3 times."""
    seconds: list[float] = []
    while repeats is None or len(seconds) <= repeats:
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
        if repeats is None and len(seconds) == 2:
            repeats = 15 if seconds[1] < 0.02 else 3
    return Timing(seconds[0], statistics.median(seconds[1:] or seconds), result)


def clock_from_cold(call: Callable[[], Any], repeats: int | None = None) -> Timing:
    """For JAX, which must not keep what an earlier row compiled, nor leave work queued."""
    import jax  # not above, where it would burden the peers' worker processes

    jax.clear_caches()
    return clock(lambda: jax.block_until_ready(call()), repeats)


HEADER = (
    "| job | first | peer | ratio | warm, each | peer | ratio | accuracy |\n"
    "|---|--:|--:|--:|--:|--:|--:|---|"
)


def markdown(row: Row) -> str:
    cells = [row.job]
    for which, items in ("first", 1), ("warm", row.items):
        ours = getattr(row.ours, which) / items
        peer = row.peer and getattr(row.peer, which) / items
        cells += [_duration(ours), *([_duration(peer), f"{peer / ours:.3g}x"] if peer else "--")]
    return f"| {' | '.join([*cells, row.accuracy])} |"


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"
