"""How a call is timed, and its memory watched."""

import statistics
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import psutil


class Timing(NamedTuple):
    first: float  # seconds, with compilation or set-up
    warm: float  # the median of the later calls
    result: Any
    peak: int = 0  # resident bytes during the first call


class Row(NamedTuple):
    job: str
    items: int  # warm times are given for each
    ours: Timing
    peer: Timing | None
    accuracy: str


def clock(call: Callable[[], Any], repeats: int | None = None, own_memory: bool = True) -> Timing:
    """Unless told, it repeats the call 15 times if it takes under 20 ms, else 3 times.

    The memory is that of this process, or else of those that it starts.
    """
    sizes, ended, me = [0], threading.Event(), psutil.Process()

    def watch() -> None:
        while not ended.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                sizes.append(
                    sum(p.memory_info().rss for p in ([me] if own_memory else me.children()))
                )

    threading.Thread(target=watch, daemon=True).start()
    seconds: list[float] = []
    while repeats is None or len(seconds) <= repeats:
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
        ended.set()
        if repeats is None and len(seconds) == 2:
            repeats = 15 if seconds[1] < 0.02 else 3
    return Timing(seconds[0], statistics.median(seconds[1:] or seconds), result, max(sizes))


def clock_from_cold(call: Callable[[], Any], repeats: int | None = None) -> Timing:
    """For JAX, which must not keep what an earlier row compiled, nor leave work queued."""
    import jax  # not above, where it would burden the peers' worker processes

    jax.clear_caches()
    return clock(lambda: jax.block_until_ready(call()), repeats)
