"""The one batch map: independent problems, cut into chunks that fit and dealt out to devices."""

import functools
import zlib
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PyTree
from tqdm import tqdm

from jaxphase.numerics.checks import is_traced
from jaxphase.numerics.device import (
    cores,
    current_device,
    devices,
    memory_budget,
    on_cpu,
    serial_blas,
)

Result = TypeVar("Result")


def progress_bar(label: str | None, total: int | None) -> tqdm:
    """A bar on standard error that appears once a job has run for a second."""
    hidden: dict[str, Any] = {} if label else {"disable": True}  # else TQDM_DISABLE decides
    return tqdm(desc=label, total=total, delay=1, leave=False, **hidden)


class Chunks(NamedTuple):
    size: int
    item_bytes: int


def chunks_for(count: int, item_bytes: int, most: int) -> Chunks:
    """Their size is a power of two, so that batches of many sizes share few compiled programs."""
    fitting = max(1, min(most, memory_budget() // item_bytes))
    share = count if on_cpu() else -(-count // len(devices()))
    size = min(1 << (fitting.bit_length() - 1), 1 << max(share - 1, 0).bit_length())
    return Chunks(size, item_bytes)


def batch_map(
    function: Callable[..., Result],
    shared: tuple,
    items: tuple[PyTree, ...],
    chunks: Chunks,
    /,
    *,
    label: str | None = None,
    **static: Hashable,
) -> Result:
    """Compile `function(*shared, *items, **static)` and apply it to a chunk of items at a time.

    The leading axis of every leaf of `items`, and of the result, is the batch. Concrete items
    give NumPy arrays back, and their chunks are sharded over all devices. On a lone CPU device
    they run side by side, one to a core: XLA gains little from splitting the work inside a chunk.
    """
    count, (chunk, item_bytes) = len(jax.tree.leaves(items)[0]), chunks
    job, needed = (function, tuple(static.items())), -(-count // chunk)

    def cut(first: int, parts: int) -> tuple:
        # Padded with the last row, a chunk is the same however the batch is dealt out.
        rows = np.minimum(first + np.arange(parts * chunk), count - 1).reshape(parts, chunk)
        return jax.tree.map(lambda leaf: leaf[rows], items)

    def join(stacked: Result, length: int) -> Result:
        return jax.tree.map(lambda x: x.reshape(len(x) * chunk, *x.shape[2:])[:length], stacked)

    if count == 0 or is_traced((shared, items)):
        items = jax.tree.map(jnp.asarray, items)
        return join(_map_all(job, shared, cut(0, needed)), count)

    items, device = jax.tree.map(np.asarray, items), current_device()
    shards = len(devices()) if needed > 1 else 1
    threads = cores() if on_cpu() and shards == 1 else 1
    threads = max(1, min(threads, memory_budget() // (chunk * item_bytes)))
    # Several chunks share a call, since paging in its work space can cost as much as a chunk.
    most = int(np.clip(2**30 // (chunk * item_bytes), 1, 16))
    calls = threads * -(-needed // (threads * shards * most))
    step = chunk * -(-needed // calls)
    if shards > 1:
        mesh, shared = Mesh(devices(), "device"), jax.device_get(shared)
        _require_same_on_every_host((shared, items, chunk, step))

    def solve(first: int) -> Result:
        length = min(step, count - first)
        parts = cut(first, shards * most), np.int32(-(-length // chunk))
        # The work is done now, even under a caller's jit. A new thread inherits no device.
        with jax.core.eval_context(), jax.default_device(device):
            stacked = (
                _map_sharded(job, mesh, shared, *parts)
                if shards > 1
                else _map_leading(job, shared, *parts)
            )
        return join(jax.tree.map(np.asarray, stacked), length)

    if step >= count and shards == 1:
        return solve(0)
    results = []
    with progress_bar(label, count) as bar, serial_blas(), ThreadPoolExecutor(threads) as pool:
        for result in pool.map(solve, range(0, count, step)):
            results.append(result)
            bar.update(min(step, count - bar.n))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *results)


def fingerprint(tree: PyTree) -> int:
    """A checksum of the values in `tree`."""
    arrays = map(np.asarray, jax.tree.leaves(tree))
    return functools.reduce(lambda total, array: zlib.crc32(array.tobytes(), total), arrays, 0)


def _require_same_on_every_host(tree: PyTree) -> None:
    """Each host solves its share of its own copy, so copies that differ would be mixed."""
    if jax.process_count() > 1 and np.ptp(
        multihost_utils.process_allgather(np.uint32(fingerprint(tree)))
    ):
        raise ValueError(
            "the hosts were given different batches. Run one script with the same inputs on hosts "
            "of one kind, or keep a call on its own host by "
            "`with jax.default_device(jax.local_devices()[0])`."
        )


@functools.partial(jax.jit, static_argnums=0)
def _run(job: tuple, shared: tuple, part: tuple) -> PyTree:
    function, static = job
    return function(*shared, *part, **dict(static))


@functools.partial(jax.jit, static_argnums=0)
def _map_all(job: tuple, shared: tuple, parts: tuple) -> PyTree:
    return jax.lax.map(functools.partial(_run, job, shared), parts)


@functools.partial(jax.jit, static_argnums=0)
def _map_leading(job: tuple, shared: tuple, parts: tuple, wanted: int) -> PyTree:
    """`_map_all` on the first `wanted` parts only: a number that changes without a recompile."""

    def run(index: jax.Array, results: PyTree) -> PyTree:
        result = _run(job, shared, jax.tree.map(lambda leaf: leaf[index], parts))
        return jax.tree.map(lambda stack, leaf: stack.at[index].set(leaf), results, result)

    empty = jax.tree.map(jnp.zeros_like, _map_all.eval_shape(job, shared, parts))
    return jax.lax.fori_loop(0, wanted, run, empty)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _map_sharded(job: tuple, mesh: Mesh, shared: tuple, parts: tuple, wanted: Array) -> PyTree:
    """`_map_leading`, with the parts dealt to the devices in turn. Every host gets all results."""
    whole, dealt = PartitionSpec(), PartitionSpec(None, "device")

    @jax.shard_map(mesh=mesh, in_specs=(whole, dealt, whole), out_specs=dealt, check_vma=False)
    def own(shared: tuple, hand: tuple, wanted: Array) -> PyTree:
        share = (wanted - jax.lax.axis_index("device") + mesh.size - 1) // mesh.size
        results = _map_leading(job, shared, jax.tree.map(lambda leaf: leaf[:, 0], hand), share)
        return jax.tree.map(lambda leaf: leaf[:, None], results)

    rounds = jax.tree.map(lambda x: x.reshape(len(x) // mesh.size, mesh.size, *x.shape[1:]), parts)
    results = jax.lax.with_sharding_constraint(
        own(shared, rounds, wanted), NamedSharding(mesh, whole)
    )
    return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), results)


def each(function: Callable[..., Result], *items: PyTree) -> Result:
    """`vmap` for a chunk whose items factorise matrices, which on a CPU take turns.

    There a batched LAPACK call blocks one of XLA's threads while it waits for the others, so
    chunks that ran side by side would deadlock.
    """
    if on_cpu():
        return jax.lax.map(lambda item: function(*item), items)
    return jax.vmap(function)(*items)


def each_tangent(function: Callable[..., Result], *items: PyTree) -> Result:
    """`each`, inside a derivative rule.

    Behind a checkpoint nothing is solved for a derivative that goes unused, and JAX 0.10 keeps
    the rules that a second derivative needs.
    """
    return each(jax.checkpoint(function), *items)


def fold_vmap(function: Callable[..., Result], *items: PyTree, shared: tuple = ()) -> Result:
    """Call `function(*shared, *items)` so that `vmap` only lengthens the batch of `items`.

    It would otherwise give each of its problems a work space at once, however many there are.
    """
    if not is_traced((shared, items)):
        return function(*shared, *items)
    guarded = jax.custom_jvp(lambda shared, items: function(*shared, *items))
    folded = jax.custom_batching.custom_vmap(guarded)

    @guarded.defjvp
    def refuse(primals: tuple, tangents: tuple) -> tuple:
        # Only reached if the solver's own rule is lost; the iterations' derivative would be wrong.
        raise NotImplementedError(
            "this JAX loses implicit second derivatives inside lax.scan and lax.map. Pass the "
            "problems as one batch, use vmap, or upgrade JAX."
        )

    @folded.def_vmap
    def as_one_batch(size: int, mapped: list, shared: tuple, items: tuple) -> tuple[Result, Result]:
        def widen(item: Array, has_axis: bool) -> Array:
            return item if has_axis else jnp.broadcast_to(item, (size, *item.shape))

        full = jax.tree.map(widen, items, mapped[1])
        merged = jax.tree.map(lambda item: jax.lax.collapse(item, 0, 2), full)
        result = fold_vmap(function, *merged, shared=shared)
        result = jax.tree.map(lambda leaf: leaf.reshape(full[0].shape[:2] + leaf.shape[1:]), result)
        return result, jax.tree.map(lambda _: True, result)

    return folded(shared, items)


def redo_where(
    redo: Any, function: Callable[..., Result], items: tuple[PyTree, ...], results: Result
) -> Result:
    """Replace the flagged `results` by those of `function`, which takes a batch of `items`.

    On concrete values `function` is not even compiled unless something is flagged.
    """
    if not is_traced((redo, items, results)):
        rows = np.flatnonzero(redo)
        if len(rows) == 0:
            return results
        redone = function(*jax.tree.map(lambda leaf: leaf[rows], items))
        results = jax.tree.map(np.array, results)
        for old, new in zip(jax.tree.leaves(results), jax.tree.leaves(redone), strict=True):
            old[rows] = new
        return results

    def redo_one(row: tuple) -> Result:
        flagged, item, result = row

        def again() -> Result:
            redone = function(*jax.tree.map(lambda leaf: leaf[None], item))
            return jax.tree.map(lambda leaf: leaf[0], redone)

        return jax.lax.cond(flagged, again, lambda: result)

    return jax.lax.map(redo_one, (redo, items, results))
