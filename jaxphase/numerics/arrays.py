"""Concrete and traced arrays, and their working precision.

Outside `jit` every `jax.numpy` call compiles a program, so concrete values stay in NumPy. Code that
serves both kinds calls this module, and need not ask which it has.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

AnyArray: TypeAlias = jax.Array | np.ndarray
T = TypeVar("T")


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


class _Namespace:
    """`xp.f(...)` is `jax.numpy.f` if an argument is traced, and `numpy.f` otherwise."""

    def __getattr__(self, name: str) -> Callable:
        concrete, traced = getattr(np, name), getattr(jnp, name)
        return lambda *args, **options: (traced if is_traced(args) else concrete)(*args, **options)


if TYPE_CHECKING:
    xp = jnp
else:
    xp = _Namespace()


class custom_jvp(jax.custom_jvp[T]):
    """Skips the rule's wrapper on concrete values, where it takes a sixth of a small solve."""

    def __call__(self, *args: Any, **options: Any) -> T:
        return (super().__call__ if is_traced(args) else self.fun)(*args, **options)


def repeat(step: Callable[[T], T], state: T, count: int) -> T:
    """`step` applied `count` times: a `fori_loop` for a traced state, or else a plain loop."""
    if is_traced(state):
        return jax.lax.fori_loop(0, count, lambda _, state: step(state), state)
    for _ in range(count):
        state = step(state)
    return state


def is_known(flags: AnyArray) -> bool:
    """Whether any flag is set, as far as can be told before a compiled program runs."""
    return not is_traced(flags) and bool(flags.any())


def detach(tree: T) -> T:
    """`stop_gradient`, which leaves a value concrete unless it is under `jit` or `vmap`."""
    return jax.lax.stop_gradient(tree) if is_traced(tree) else tree


def concrete_on_host(array: AnyArray) -> AnyArray:
    return array if is_traced(array) else np.asarray(array)


def eigenvalues(matrices: AnyArray) -> AnyArray:
    """Of Hermitian matrices."""
    return (jnp if is_traced(matrices) else np).linalg.eigvalsh(matrices)


def to_device(tree: Any) -> Any:
    """JAX arrays. Tracers go leaf by leaf, so that the derivative of an unused one is dropped."""
    return jax.tree.map(jax.device_put, tree) if is_traced(tree) else jax.device_put(tree)


def no_tangent(flags: AnyArray) -> Any:
    """What a derivative rule gives for an output that is not a float."""
    return np.zeros(flags.shape, jax.dtypes.float0)


def machine_eps() -> float:
    """The machine epsilon of the working precision, which tolerances follow."""
    return float(jnp.finfo(jnp.result_type(float)).eps)


def full_precision() -> Any:
    """A context, or a decorator. GPUs and TPUs multiply float32 matrices to three digits without.

    A derivative rule needs its own, since it is traced after the function that it belongs to.
    """
    return jax.default_matmul_precision("highest")
