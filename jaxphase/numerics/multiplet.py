"""The lowest level with all its degenerate partners, and its derivative."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from jaxphase.numerics.lanczos import Lanes, Operator, Schedule, Vectors, lowest_level
from jaxphase.numerics.linear import solve_response


class Multiplet(NamedTuple):
    value: Float[Array, " 1"]
    vectors: Float[Array, "slot row column"]  # zero beyond `size`
    size: Int[Array, ""]  # one more than the slots, if they ran out
    residual: Float[Array, " 1"]  # the largest among the vectors
    gap: Float[Array, " 1"]  # to the next level, at most 1


def lowest_multiplet(
    operator: Operator,
    start: Callable[[Int[Array, ""]], Vectors],
    schedule: Schedule,
    *,
    slots: int,
    residual: float,
    degeneracy: Float[Array, ""],
) -> Multiplet:
    """Find the levels of a single problem one by one, until one lies `degeneracy` higher.

    A Krylov space holds one vector of a degenerate level, and overlooks any splitting below its
    `residual`. So each search takes a new `start`, with what is known lifted out of the way.
    """

    def find_next(state: tuple) -> tuple:
        found, _ = state
        first = found.size == 0

        def deflated(shift: Lanes, dtype: DTypeLike) -> Callable[[Vectors], Vectors]:
            product = operator.shifted(shift, dtype)

            def lifted(vector: Vectors) -> Vectors:
                def lift(slot: Array, image: Vectors) -> Vectors:
                    known = found.vectors[slot]
                    return image + 4 * operator.dot(known, vector) * known

                return jax.lax.fori_loop(0, found.size, lift, product(vector))

            return lifted

        def target(value: Lanes, gap: Lanes) -> Lanes:
            # A higher level need only be told apart from the lowest.
            return jnp.maximum(residual, jnp.where(first, 0, 1e-4 * (value - found.value)))

        level = lowest_level(Operator(deflated, 1), start(found.size), target, schedule)
        above = level.value - found.value
        member = first | (above[0] <= degeneracy)
        found = Multiplet(
            value=jnp.where(first, level.value, found.value),
            vectors=found.vectors.at[found.size].set(member * level.vector, mode="drop"),
            size=found.size + member,
            residual=jnp.maximum(found.residual, member * level.residual),
            gap=jnp.minimum(above, 1),
        )
        return found, member & (found.size <= slots)

    zero = jnp.zeros(1)
    vectors = jnp.zeros((slots, *jax.eval_shape(start, 0).shape))
    state = Multiplet(zero, vectors, jnp.int32(0), zero, zero), True
    return jax.lax.while_loop(lambda state: state[1], find_next, state)[0]


def eigenvector_tangent(
    operator: Operator, value: Lanes, vector: Vectors, push: Vectors, degenerate: Bool[Array, ""]
) -> Vectors:
    """dx of a single problem, from (H − E) dx = −(dH − dE) x with `push` = dH x."""
    shifted, dot = operator.shifted(value, vector.dtype), operator.dot

    def definite(v: Vectors) -> Vectors:
        return shifted(v) + dot(vector, v) * vector

    source = dot(vector, push) * vector - push
    return solve_response(definite, source, definite=True, exists=~degenerate)
