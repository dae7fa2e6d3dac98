"""Anderson mixing that seeks minima, as an optax transformation."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from jaxphase.dft.problem import Bands


class MixerState(NamedTuple):
    # Each `part` axis holds the field, its mismatch and the bands of γ.
    last: Float[Array, "part entry"]
    best: Float[Array, "part entry"]
    lowest: Float[Array, ""]  # the energy at `best`
    moves: Float[Array, "part memory entry"]
    mixing: Float[Array, ""]
    failures: Int[Array, ""]  # steps since the energy last fell


def anderson(mixing: float = 0.7, memory: int = 12) -> optax.GradientTransformationExtraArgs:
    """Step by −mixing · mismatch from the combination of recent fields with the least mismatch.

    That alone is drawn to saddles as much as to minima, and can cycle. So the combination is
    reversed where the energy curves down along it, and after `memory` steps without a new low
    it is forgotten for ever shorter plain steps, which must lead downhill in the end.
    """

    def init(field: Bands) -> MixerState:
        parts = jnp.zeros((3, field.size), field.dtype)
        moves = jnp.zeros((3, memory, field.size), field.dtype)
        lowest, step = jnp.array([jnp.inf, mixing], field.dtype)
        return MixerState(parts, parts, lowest, moves, step, jnp.int32(0))

    def update(
        mismatch: Bands, state: MixerState, field: Bands, *, value: Array, extras: dict, **_: Any
    ) -> tuple[Bands, MixerState]:
        limits = jnp.finfo(field.dtype)
        here = jnp.stack([field, mismatch, extras["bands"]]).reshape(3, -1)
        move = jnp.isfinite(state.lowest) * (here - state.last)
        moves = jnp.concatenate([move[:, None], state.moves[:, :-1]], axis=1)

        fell = value <= state.lowest + 100 * limits.eps * (jnp.abs(value) + field.size)
        best, lowest = optax.tree.where(fell, (here, value), (state.best, state.lowest))
        failures = jnp.where(fell, 0, state.failures + 1)
        lost = failures > memory
        step = jnp.minimum(mixing, state.mixing * jnp.where(lost, 0.3, jnp.where(fell, 1.3, 1)))
        moves = jnp.where(lost, 0, moves)

        overlaps = moves[1] @ moves[1].T
        ridge = limits.eps**0.5 * jnp.diag(overlaps) + limits.tiny**0.5
        weights = jax.scipy.linalg.solve(
            overlaps + jnp.diag(ridge), moves[1] @ best[1], assume_a="pos"
        )
        combined = weights @ moves
        # ∂E/∂γ is minus the mismatch, so this product is minus the curvature.
        combined *= jnp.where(combined[1] @ combined[2] > 0, -1, 1)
        base = best - combined
        target = (base[0] - step * base[1]).reshape(field.shape)
        last = jnp.where(lost, best, here)
        return target - field, MixerState(last, best, lowest, moves, step, failures)

    return optax.GradientTransformationExtraArgs(init, update)
