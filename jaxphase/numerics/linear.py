"""Pieces of matrix-free linear algebra."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool

from jaxphase.numerics.arrays import AnyArray
from jaxphase.numerics.checks import require

Product = Callable[[Array], Array]


def take(array: Array, rows: AnyArray) -> Array:
    """array[rows], without the check of bounds that would slow a sparse product."""
    return array.at[rows].get(mode="promise_in_bounds")


def unfused(product: Callable[..., Array], always: Any, *rows: Array | None) -> Array:
    """product(*rows), compiled apart from what surrounds it. `always` is True, unknown to XLA.

    Fused with a rearrangement, a sparse product reads single numbers instead of rows. A branch
    stops that on a CPU, where a barrier does not.
    """

    def branch(
        *rows: Array | None,
    ) -> Array:  # JAX hashes it, which a pytree's method would not allow
        return product(*rows)

    result = jax.eval_shape(branch, *rows)
    return jax.lax.cond(always, branch, lambda *_: jnp.zeros_like(result), *rows)


def solve_response(
    product: Product, source: Array, *, definite: bool, exists: Bool[Array, ""] | bool = True
) -> Array:
    """x from product(x) = source inside an implicit derivative, transposable, or an error.

    The checks sit inside the solve, so they run only if its result is needed.
    """
    tolerance = jnp.finfo(source.dtype).eps ** 0.75
    advice = "Break the symmetry with a small random potential."

    def solve(product: Product, source: Array) -> Array:
        size = jnp.linalg.norm(source)
        source = require(
            source,
            exists | (size == 0),
            f"a degenerate ground state's only derivative is the gradient of its energy. {advice}",
        )
        source /= jnp.where(size > 0, size, 1)
        if definite:
            solution, _ = jax.scipy.sparse.linalg.cg(product, source, tol=tolerance, maxiter=5000)
        else:
            solution, _ = jax.scipy.sparse.linalg.gmres(
                product, source, tol=tolerance, restart=40, maxiter=20, solve_method="incremental"
            )
        return require(
            size * solution,
            jnp.linalg.norm(product(solution) - source) <= tolerance**0.6,
            f"a state's derivative did not converge: its gap is too small. {advice}",
        )

    symmetric = definite and not jnp.iscomplexobj(source)
    return jax.lax.custom_linear_solve(product, source, solve, solve, symmetric=symmetric)
