"""Anderson mixing that seeks minima, as an optax transformation."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from jaxphase.dft.problem import Bands
from jaxphase.numerics.mapping import each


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

        combined = (
            _least_squares(moves[1] @ moves[1].T, moves[1] @ best[1], limits.eps**0.5) @ moves
        )
        # ∂E/∂γ is minus the mismatch, so this product is minus the curvature.
        combined *= jnp.where(combined[1] @ combined[2] > 0, -1, 1)
        base = best - combined
        target = (base[0] - step * base[1]).reshape(field.shape)
        last = jnp.where(lost, best, here)
        return target - field, MixerState(last, best, lowest, moves, step, failures)

    return optax.GradientTransformationExtraArgs(init, update)


def local_anderson(
    mixing: float = 0.7, memory: int = 8, block: int = 40
) -> optax.GradientTransformationExtraArgs:
    """`anderson`, with a combination for each `block` of sites that blends into its neighbours'.

    Each localised orbital at the Fermi energy is a small, stiff problem, and one combination
    cannot serve hundreds of them. There is no local energy to guard the steps with.
    """

    def init(field: Bands) -> tuple[Array, Array, Array]:
        return jnp.zeros((3, *field.shape)), jnp.zeros((3, memory, *field.shape)), jnp.zeros(())

    def update(mismatch: Bands, state: tuple, field: Bands, *, extras: dict, **_: Any) -> tuple:
        (last, moves, started), sites = state, field.shape[1]
        here, count = jnp.stack([field, mismatch, extras["bands"]]), -(-sites // block)
        moves = jnp.concatenate([started * (here - last)[:, None], moves[:, :-1]], axis=1)

        def overlaps(*stacks: Float[Array, "row distance site"]) -> Float[Array, "block row row"]:
            padded = (jnp.pad(rows, ((0, 0), (0, 0), (0, -sites % block))) for rows in stacks)
            own = jnp.einsum(
                "adks,bdks->kab", *(rows.reshape(len(rows), -1, count, block) for rows in padded)
            )
            return own + (jnp.roll(own, 1, axis=0) + jnp.roll(own, -1, axis=0)) / 2

        def blended(values: Float[Array, "block row"]) -> Float[Array, "row 1 site"]:
            offsets = (np.arange(block) + 0.5) / block - 0.5
            shares = np.maximum(1 - np.abs(offsets - np.array([[-1], [0], [1]])), 0)
            around = jnp.stack([jnp.roll(values.T, shift, axis=1) for shift in (1, 0, -1)], axis=-1)
            return (around @ shares).reshape(len(around), 1, -1)[..., :sites]

        solve = functools.partial(_least_squares, ridge=1e-4)
        weights = each(
            solve, overlaps(moves[1], moves[1]), overlaps(moves[1], mismatch[None])[..., 0]
        )
        combined = jnp.sum(blended(weights) * moves, axis=1)
        combined *= blended(jnp.where(overlaps(combined[1:2], combined[2:])[:, 0] > 0, -1.0, 1.0))
        return -combined[0] - mixing * (mismatch - combined[1]), (here, moves, jnp.ones(()))

    return optax.GradientTransformationExtraArgs(init, update)


def _least_squares(
    overlaps: Float[Array, "memory memory"], projections: Float[Array, " memory"], ridge: float
) -> Float[Array, " memory"]:
    diagonal = ridge * jnp.diag(overlaps) + jnp.finfo(overlaps.dtype).tiny ** 0.5
    return jax.scipy.linalg.solve(overlaps + jnp.diag(diagonal), projections, assume_a="pos")
