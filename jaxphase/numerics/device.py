"""What the device in use can hold, and how to share out its cores."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

import jax
import jax.numpy as jnp
import numpy as np
import psutil
from threadpoolctl import ThreadpoolController


def current_device() -> jax.Device:
    """Where a new array would go, which `jax.default_device` may have changed."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def devices() -> list[jax.Device]:
    """Those that share a batch: all of every host, unless `jax.default_device` names one."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return [chosen] if isinstance(chosen, jax.Device) else jax.devices(chosen)


def on_cpu() -> bool:
    return current_device().platform == "cpu"


def cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep LAPACK from spawning threads, which halves the speed when every core has a job."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield


@functools.cache
def _thread_pools() -> ThreadpoolController:
    with jax.ensure_compile_time_eval():
        jnp.linalg.cholesky(np.eye(2))  # JAX's LAPACK has to be loaded to be found
    return ThreadpoolController()


def memory_budget() -> int:
    """Bytes that one call may take on a device: half of its memory."""
    return _memory(current_device()) // 2


@functools.cache
def _memory(device: jax.Device) -> int:
    if device.platform == "cpu":
        return psutil.virtual_memory().total // jax.local_device_count("cpu")
    return device.memory_stats()["bytes_limit"]


def require_memory(needed: int, job: str, advice: str) -> None:
    """Refuse a job that cannot fit before anything is allocated for it."""
    budget = memory_budget()
    if needed > budget:
        # Decimal, because the size of a many-body space can overflow a float.
        raise ValueError(
            f"{job} is too large: it needs about {Decimal(needed) / 2**30:.3g} GiB of memory, and "
            f"the limit is {budget / 2**30:.3g} GiB, half of this device's. {advice}"
        )
