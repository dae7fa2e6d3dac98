"""Fisher scoring with Levenberg-Marquardt damping, as an optax transformation."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float


class ScoringState(NamedTuple):
    point: Float[Array, " n"]  # the lowest so far, with what was known there
    value: Float[Array, ""]
    gradient: Float[Array, " n"]
    information: Float[Array, "n n"]
    radius: Float[Array, ""]  # the length allowed to the step from there
    caution: Float[Array, ""]  # the factor by which the information seems to fall short
    expected: Float[Array, ""]  # the fall that this step promised


def fisher_scoring(longest_step: float = 3.0) -> optax.GradientTransformationExtraArgs:
    """Newton steps with the `information` matrix for a Hessian, inside a trust region.

    It needs no line search, which the rounding in a nearly singular likelihood would defeat.
    """

    def init(point: Array) -> ScoringState:
        value, radius, one = jnp.array([jnp.inf, longest_step / 2, 1], point.dtype)
        flat = jnp.zeros_like(point)
        return ScoringState(point, value, flat, jnp.outer(flat, flat), radius, one, one)

    def update(
        gradient: Array,
        state: ScoringState,
        point: Array,
        *,
        value: Array,
        extras: dict,
        **_: Any,
    ) -> tuple[Array, ScoringState]:
        delivered = (state.value - value) / state.expected
        taken = jnp.linalg.norm(point - state.point)
        radius = jnp.where(
            delivered > 0.6, jnp.minimum(2 * state.radius, longest_step), state.radius
        )
        radius = jnp.where(delivered > 0.2, radius, taken / 3)
        # A smaller radius alone would only stop the soft directions, while a stiff one overshoots.
        change = jnp.select([delivered > 0.6, delivered > 0.2], [0.7, 1], 2)
        caution = jnp.clip(change * state.caution, 1, 1e3)
        here = state._replace(
            point=point, value=value, gradient=gradient, information=extras["information"]
        )
        state = optax.tree.where(value < state.value, here, state)

        curvatures, axes = jnp.linalg.eigh(caution * state.information)
        slopes = state.gradient @ axes
        dampings = jnp.geomspace(1e-3, 1e12, 200)[:, None]
        steps = -slopes / (jnp.abs(curvatures) + dampings)
        too_long = jnp.linalg.norm(steps[:-1], axis=1) > radius
        step = steps[too_long.sum()]
        expected = -step @ (slopes + curvatures * step / 2)
        return state.point + axes @ step - point, state._replace(
            radius=radius, caution=caution, expected=expected
        )

    return optax.GradientTransformationExtraArgs(init, update)
