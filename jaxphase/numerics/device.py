"""What the device in use can hold."""

from decimal import Decimal

import jax
import psutil

from jaxphase.numerics.checks import is_traced


def current_device() -> jax.Device:
    """Where a new array would go, which `jax.default_device` may have changed."""
    with jax.ensure_compile_time_eval():
        return jax.device_put(0).device


def on_cpu() -> bool:
    return current_device().platform == "cpu"


def under_jit() -> bool:
    return is_traced(jax.device_put(0))


def memory_budget() -> int:
    """Bytes that one call may take: half of the device's memory."""
    if on_cpu():
        return psutil.virtual_memory().total // 2
    return current_device().memory_stats()["bytes_limit"] // 2


def require_memory(needed: int, job: str, advice: str) -> None:
    """Refuse a job that cannot fit before anything is allocated for it."""
    budget = memory_budget()
    if needed > budget:
        # Decimal, because the size of a many-body space can overflow a float.
        raise ValueError(
            f"{job} is too large: it needs about {Decimal(needed) / 2**30:.3g} GiB of memory, and "
            f"the limit is {budget / 2**30:.3g} GiB, half of this device's. {advice}"
        )
