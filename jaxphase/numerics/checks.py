"""The one way to fail: in Python on concrete values, at run time on traced ones."""

from contextlib import suppress
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Inexact

from jaxphase.numerics.arrays import AnyArray, is_traced, xp

T = TypeVar("T")
_REAL = jnp.floating, jnp.integer, bool


class ConvergenceError(RuntimeError):
    """An iteration stopped short of its tolerance. The message says what to change."""


def require_double_precision(job: str) -> None:
    if jnp.result_type(float) != np.float64:
        raise ValueError(f"{job} needs double precision: unset JAX_ENABLE_X64")


def require(
    value: T, holds: Bool[ArrayLike, "..."], message: str, error: type[Exception] = ValueError
) -> T:
    """Return `value` if `holds` everywhere, else raise.

    Use what comes back: under `jit` the check is dropped along with an unused value.
    """
    if is_traced(holds):
        return eqx.error_if(value, ~jnp.all(holds), message)
    failed = np.argwhere(~np.asarray(holds))
    if len(failed) == 0:
        return value
    if np.size(holds) > 1:
        message += f" ({len(failed)} of {np.size(holds)}, the first at index {failed[0].tolist()})"
    raise error(message)


def finite_reals(values: Any, name: str) -> Float[AnyArray, "..."]:
    """`values` as a float array of the working precision, or an error that names them."""
    if values is None:
        raise TypeError(f"{name} must hold real numbers: got None")
    # `asarray` would show whatever lies under a mask.
    for leaf in jax.tree.leaves(values):
        if np.ma.is_masked(leaf):
            raise ValueError(f"{name} has masked entries. Fill them, or leave them out.")
    array: Any = xp.asarray(values)
    if array.dtype == object:  # as pandas' nullable columns arrive
        array = np.array([_real(entry) for entry in array.flat]).reshape(array.shape)
    if array.dtype.kind in "mM":
        require(None, ~np.isnat(array), f"{name} holds NaT")
    if array.dtype.kind == "m" or not any(jnp.issubdtype(array.dtype, kind) for kind in _REAL):
        raise TypeError(f"{name} must hold real numbers: got dtype {array.dtype}")
    array = array.astype(jnp.result_type(float))
    return require(array, xp.isfinite(array), f"{name} holds NaN, infinity, or a missing value")


def finite_numbers(values: Any, name: str) -> Inexact[AnyArray, "..."]:
    """`finite_reals`, but complex values stay complex."""
    if not any(np.iscomplexobj(leaf) for leaf in jax.tree.leaves(values)):
        return finite_reals(values, name)
    array = xp.asarray(values)
    return finite_reals(array.real, name) + 1j * finite_reals(array.imag, name)


def _real(entry: Any) -> float:
    """NaN for what is no real number, such as None, NA, or a NaT that would pass for −9.2e18."""
    with suppress(TypeError, ValueError):
        return np.nan if isinstance(entry, np.datetime64 | np.timedelta64) else float(entry)
    return np.nan


def whole_number(value: Any, name: str, least: int) -> int:
    if np.ndim(value):
        raise TypeError(
            f"{name} must be one whole number, not an array: got shape {np.shape(value)}. "
            "It is no batch axis, so make a call for each value."
        )
    if np.asarray(value).dtype.kind not in "iu" and type(value) is not int:
        raise TypeError(f"{name} must be a whole number: got {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}: got {value}")
    return int(value)
