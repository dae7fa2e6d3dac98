"""Sharing a batch among processes that `jax.distributed` has joined."""

import functools
import itertools
import zlib
from collections.abc import Callable

import jax
import numpy as np
from jax._src import distributed  # JAX has no public barrier that waits for longer than Gloo does
from jax.experimental import multihost_utils
from jaxtyping import PyTree

from jaxphase.numerics.device import devices

_PATIENCE_MS = 2**31 - 1  # 24 days. JAX's heartbeats still end a job in which a host has died
_meetings = itertools.count()


def host_count() -> int:
    """Of those that share a batch."""
    return len({device.process_index for device in devices()}) if jax.process_count() > 1 else 1


def is_first_host() -> bool:
    return host_count() == 1 or jax.process_index() == 0


def wait_for_all_hosts() -> None:
    """A collective operation fails if one host comes 30 s late, so each follows this barrier."""
    if host_count() > 1 and (client := distributed.global_state.client):
        client.wait_at_barrier(f"jaxphase-{next(_meetings)}", _PATIENCE_MS)


def share_among_hosts(
    solve: Callable[[PyTree], PyTree], items: PyTree, chunk: int, question: PyTree
) -> PyTree:
    """`solve(items)` on every host, each of which solves its turn of the chunks alone.

    Copies of the items, or of the rest of the `question`, that differ would be mixed: they raise.
    """
    count, hosts = len(jax.tree.leaves(items)[0]), host_count()
    if np.ptp(_gather(np.uint32(fingerprint((question, items, chunk))))):
        raise ValueError(
            "the hosts were given different batches. Run one script with the same inputs on hosts "
            "of one kind, or keep a call on its own host by "
            "`with jax.default_device(jax.local_devices()[0])`."
        )
    turns = np.arange(-(-count // (hosts * chunk)) * hosts * chunk).reshape(-1, hosts, chunk)
    own = np.minimum(turns[:, jax.process_index()].ravel(), count - 1)
    results = _gather(solve(jax.tree.map(lambda leaf: leaf[own], items)))
    order = np.argsort(turns.swapaxes(0, 1), axis=None)[:count]
    return jax.tree.map(lambda leaf: np.concatenate(leaf)[order], results)


def _gather(tree: PyTree) -> PyTree:
    wait_for_all_hosts()
    with jax.core.eval_context():  # now, even under a caller's jit
        return multihost_utils.process_allgather(tree)


def fingerprint(tree: PyTree) -> int:
    """A checksum of the values in `tree`."""
    arrays = map(np.asarray, jax.tree.leaves(tree))
    return functools.reduce(lambda total, array: zlib.crc32(array.tobytes(), total), arrays, 0)
