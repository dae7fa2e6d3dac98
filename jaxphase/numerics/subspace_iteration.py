"""The lowest few eigenvalues, degenerate ones included, by Chebyshev-filtered subspace iteration.

Zhou, Saad, Tiago and Chelikowsky, J. Comput. Phys. 219, 172 (2006). A block of vectors holds every
member of a multiplet, and the filter needs no inner products. It runs in float32: a Ritz value errs
by the square of its residual, so one that is taken in float64 still has double precision.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact, Int

from jaxphase.numerics.lanczos import Lanes, Operator, Vectors, rounded_to
from jaxphase.numerics.mapping import each

_MOST_CYCLES, _MOST_PAIRS = 16, 24  # a cycle's degree is twice its pairs of products
_TAIL = 1.8  # standard deviations: empirical
_MOST_GROWTH = 15  # nats by which the lowest state may outgrow the block's last in one cycle


class _Ritz(NamedTuple):
    values: Float[Array, "problem block"]
    residuals: Float[Array, "problem block"]
    vectors: Vectors


def lowest_eigenvalues(
    operator: Operator, start: Vectors, top: Float[Array, " problem"], count: int, tolerance: Array
) -> tuple[Float[Array, "problem count"], Bool[Array, " problem"]]:
    """Each problem has a block of adjacent lanes. `top` bounds its spectrum from above."""
    problems = len(top)

    def excess(ritz: _Ritz) -> Float[Array, " problem"]:
        """The error's estimate Σ r² / gap, over the tolerance."""
        gap = (ritz.values - ritz.residuals)[:, count:].max(axis=1) - ritz.values[:, count - 1]
        squares = jnp.sum(ritz.residuals[:, :count] ** 2, axis=1)
        return squares / (jnp.maximum(gap, tolerance) * tolerance)

    def cycle(state: tuple) -> tuple:
        before, pairs, cycles = state
        ritz = _rayleigh_ritz(operator, _filtered(operator, before, top, pairs), before.values)
        cut = ritz.values[:, -1:]
        rates = jnp.arccosh(1 + 2 * (cut - ritz.values) / jnp.abs(top[:, None] - cut))
        needed = jnp.log(jnp.maximum(excess(ritz), 1)) / (2 * rates[:, count - 1] + 1e-9)
        degree = jnp.minimum(needed.max() + 1, _MOST_GROWTH / rates[:, 0].max())
        return ritz, jnp.clip(jnp.ceil(degree / 2), 1, _MOST_PAIRS).astype(jnp.int32), cycles + 1

    def unfinished(state: tuple) -> Bool[Array, ""]:
        return (excess(state[0]) > 1).any() & (state[2] < _MOST_CYCLES)

    # Random vectors have the spectrum's mean and spread. The first cut lies in its lower tail.
    product = operator.shifted(jnp.zeros(operator.lanes), jnp.float32)
    start = rounded_to(start, jnp.float32)
    image = product(start)
    pairs = (start, start), (start, image), (image, image)
    norm, mean, square = (operator.dot(*pair).reshape(problems, -1).sum(axis=1) for pair in pairs)
    mean, square = mean / norm, square / norm
    cut = (mean - _TAIL * jnp.sqrt(jnp.abs(square - mean**2))).astype(top.dtype)
    values = jnp.broadcast_to(cut[:, None], (problems, operator.lanes // problems))
    first = _Ritz(values, jnp.full_like(values, jnp.inf), start)
    ritz = jax.lax.while_loop(unfinished, cycle, (first, jnp.int32(8), 0))[0]
    return ritz.values[:, :count], excess(ritz) <= 1


def _filtered(operator: Operator, ritz: _Ritz, top: Lanes, pairs: Int[Array, ""]) -> Vectors:
    """Tₖ(X) on the block, where X maps the unwanted spectrum, above its last value, to [−1, 1]."""
    cut = ritz.values[:, -1]
    centre, radius = (jnp.repeat((top + sign * cut) / 2, ritz.values.shape[1]) for sign in (1, -1))
    shifted, scale = operator.shifted(centre, jnp.float32), (2 / radius).astype(jnp.float32)

    def two_steps(index: Array, state: tuple[Vectors, Vectors]) -> tuple[Vectors, Vectors]:
        odd, even = state
        odd = jnp.where(index == 0, scale / 2, scale) * shifted(even) - odd
        return odd, scale * shifted(odd) - even

    return jax.lax.fori_loop(0, pairs, two_steps, (jnp.zeros_like(ritz.vectors), ritz.vectors))[1]


def _rayleigh_ritz(
    operator: Operator, block: Vectors, estimates: Float[Array, "problem block"]
) -> _Ritz:
    (problems, width), shift = estimates.shape, estimates[:, :1]
    vectors = rounded_to(block, shift.dtype)
    images = operator.shifted(jnp.repeat(shift, width), shift.dtype)(vectors)

    def overlaps(left: Vectors, right: Vectors) -> Inexact[Array, "problem block block"]:
        # One product of all columns is faster than a small one for each problem.
        whole = (left.conj().T @ right).reshape(problems, width, problems, width)
        return jnp.einsum("pipj->pij", whole)

    def solve(metric: Array, energy: Array, square: Array) -> tuple[Array, Array, Array]:
        unit = jax.lax.rsqrt(jnp.diag(metric).real)
        weights, axes = jnp.linalg.eigh(unit[:, None] * metric * unit)
        axes *= unit[:, None] * jax.lax.rsqrt(weights)
        values, turn = jnp.linalg.eigh(axes.conj().T @ energy @ axes)
        turn = axes @ turn
        squares = jnp.sum(turn.conj() * (square @ turn), axis=0).real - values**2
        return values, jnp.sqrt(jnp.abs(squares)), turn

    grams = overlaps(vectors, vectors), overlaps(vectors, images), overlaps(images, images)
    values, residuals, turns = each(solve, *grams)
    turn = jax.scipy.linalg.block_diag(*turns).astype(block.dtype)
    return _Ritz(values + shift, residuals, block @ turn)
