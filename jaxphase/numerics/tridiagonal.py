"""The bottom of the spectrum of many symmetric tridiagonal matrices at once.

A full `eigh` of each would cost more than the Lanczos steps that built them. Everything here
follows from the pivots of T − λ, taken from the last row up: dⱼ = αⱼ − λ − βⱼ² / dⱼ₊₁.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

_GAP_LADDER = 2.0 ** -np.arange(15)


class Bottom(NamedTuple):
    value: Float[Array, " lane"]
    vector: Float[Array, "row lane"]
    gap: Float[Array, " lane"]  # rounded down to a power of two; at most 1, and 0 below 2⁻¹⁴


def bottom_of_spectrum(
    diagonal: Float[Array, "row lane"], coupling: Float[Array, "row lane"], rows: Int[Array, ""]
) -> Bottom:
    """The lowest eigenpair and the gap of the leading `rows` × `rows` block.

    `coupling[j]`, which is not negative, joins rows j and j + 1.
    """
    value = _lowest_eigenvalue(diagonal, coupling, rows)
    ladder = jnp.asarray(_GAP_LADDER, value.dtype)[:, None]
    shifts = value + jnp.pad(ladder, ((1, 0), (0, 0)))

    def eliminate(step: Array, state: tuple) -> tuple:
        inverse, below, ratios = state
        row = rows - 1 - step
        ratios = ratios.at[row].set(-coupling[row] * inverse[0])
        pivot = diagonal[row] - shifts - coupling[row] ** 2 * inverse
        return 1 / pivot, below + (pivot < 0), ratios

    start = jnp.zeros_like(shifts), jnp.zeros_like(shifts), jnp.zeros_like(diagonal)
    _, below, ratios = jax.lax.fori_loop(0, rows, eliminate, start)
    # Sylvester's law: as many eigenvalues lie below a shift as it has negative pivots.
    gap = jnp.max(jnp.where(below[1:] <= 1, ladder, 0), axis=0)
    vector = jnp.cumprod(jnp.pad(ratios[:-1], ((1, 0), (0, 0)), constant_values=1), axis=0)
    return Bottom(value, vector / jnp.linalg.norm(vector, axis=0), gap)


def _lowest_eigenvalue(
    diagonal: Float[Array, "row lane"], coupling: Float[Array, "row lane"], rows: Int[Array, ""]
) -> Float[Array, " lane"]:
    """Laguerre's method on det(T − λ), which rises to the lowest root from Gershgorin's bound."""
    inside = (jnp.arange(len(diagonal)) < rows)[:, None]
    radius = coupling + jnp.pad(coupling[:-1], ((1, 0), (0, 0)))
    bound = jnp.min(jnp.where(inside, diagonal - radius, jnp.inf), axis=0)
    resolution = jnp.finfo(bound.dtype).eps * jnp.abs(bound)

    def rise(state: tuple) -> tuple:
        value, moving, count = state

        def eliminate(step: Array, sums: Array) -> Array:
            # slope = d′/d and bend = d″/d; first = Σ 1/(λ − λₖ) and second = Σ 1/(λ − λₖ)².
            inverse, slope, bend, first, second = sums
            row = rows - 1 - step
            pull = coupling[row] ** 2 * inverse
            inverse = 1 / (diagonal[row] - value - pull)
            slope, bend = (pull * slope - 1) * inverse, pull * (bend - 2 * slope**2) * inverse
            return jnp.stack([inverse, slope, bend, first + slope, second + slope**2 - bend])

        *_, first, second = jax.lax.fori_loop(0, rows, eliminate, jnp.zeros((5, len(value))))
        spread = jnp.sqrt(jnp.maximum((rows - 1) * (rows * second - first**2), 0))
        step = -rows / (first + jnp.sign(first) * spread)
        step = jnp.where(moving & jnp.isfinite(step), step, 0)
        return value + step, step > resolution, count + 1

    start = bound - 4 * resolution, jnp.ones(bound.shape, bool), 0
    return jax.lax.while_loop(lambda state: state[1].any() & (state[2] < 60), rise, start)[0]
