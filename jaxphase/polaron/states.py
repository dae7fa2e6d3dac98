"""One state in the whole space, with implicit derivatives."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from jaxphase.numerics.checks import ConvergenceError, require
from jaxphase.numerics.lanczos import Lanes, Operator, Schedule, Vectors, lowest_level
from jaxphase.numerics.perturbation import outside_tangent
from jaxphase.polaron import far
from jaxphase.polaron.hamiltonian import Couplings, Space

UNCONVERGED = "a polaron state did not converge: its lowest levels are too close for Lanczos"


class Point(NamedTuple):
    couplings: Couplings
    momentum: Float[Array, ""]


class Hint(NamedTuple):
    """What the reduced basis tells of a point. The answer does not depend on it."""

    valley: Float[Array, ""]  # K at the band's minimum
    lowest: Float[Array, ""]  # the energy there
    ceiling: Float[Array, ""]  # the energy is no higher


class State(NamedTuple):
    energy: Float[Array, ""]
    residue: Float[Array, ""]
    error: Float[Array, "2"]
    converged: Bool[Array, ""]


def state(space: Space, tolerance: float, point: Point, hint: Hint) -> State:
    """Its energy may lie above the threshold, if nothing is bound."""
    residual = jnp.minimum(0.01 * tolerance**0.5, 1e-4)
    energy, vector, converged = _lowest(space, point, hint, residual)
    weights = jnp.abs(vector[:, 0]) ** 2
    error = space.graph.leak(point.couplings, hint.lowest) @ weights[: space.size]
    if space.core is not None:
        tail = weights[space.size :].reshape(len(space.core.phonons), -1).sum(axis=1)
        binding = jnp.maximum(hint.lowest + point.couplings[0] - energy, 0)
        error += space.core.leak(point.couplings, hint.lowest) @ tail
        error += far.wave_error(binding, hint.valley) * tail.sum()
    return State(energy, weights[0], error, converged)


def observe(space: Space, point: Point, hint: Hint) -> tuple[Array, Array, Array]:
    """The energy, the residue and ∂E/∂K of a bound state, which can be differentiated."""
    energy, vector = _eigenpair(space, point, hint)
    along = Point(jnp.zeros(4), jnp.ones(()))
    slope = jnp.vdot(vector, _push(space, point, hint, along, vector)).real
    return energy, (vector[0, 0].conj() * vector[0, 0]).real, slope


def _operator(space: Space, point: Point, hint: Hint) -> Operator:
    clouds = space.graph.operator(point.couplings, point.momentum[None])
    if space.core is None:
        return clouds
    return far.with_tail(clouds, space.core, point.couplings, jax.lax.stop_gradient(hint.valley))


def _lowest(
    space: Space, point: Point, hint: Hint, residual: Array | float
) -> tuple[Float[Array, ""], Vectors, Bool[Array, ""]]:
    operator, start = _operator(space, point, hint), space.start[:, None] + 0j
    if space.core is None:
        schedule = Schedule(65, 60, jnp.float32)
        level = lowest_level(operator, start, lambda *_: jnp.array(residual), schedule)
        return level.value[0], level.vector, level.residual[0] <= residual

    stretch = far.stretcher(space.core, point.couplings, hint.valley)
    # Full precision, because the stretch magnifies rounding too.
    schedule = Schedule(97, 30, point.couplings.dtype)

    def target(value: Lanes, gap: Lanes) -> Lanes:
        return jnp.maximum(residual, 0.01 * jnp.minimum(jnp.abs(value), gap))

    def improve(carry: tuple) -> tuple:
        """Newton's method on the lowest level of S (H − E) S, which converges from above."""
        ceiling, _, stretched, _, _, count = carry

        def shifted(shift: Lanes, dtype: DTypeLike) -> Callable[[Vectors], Vectors]:
            product = operator.shifted(ceiling[None], dtype)
            return lambda v: stretch(ceiling, product(stretch(ceiling, v))) - shift * v

        level = lowest_level(Operator(shifted, 1), stretched, target, schedule)
        vector = stretch(ceiling, level.vector)
        norm = jnp.linalg.norm(vector)
        energy = ceiling + level.value[0] / norm**2
        settled = level.value[0] > -residual
        converged = level.residual[0] <= target(level.value, level.gap)[0]
        return energy, vector / norm, level.vector, settled, converged, count + 1

    start = jnp.pad(start, ((0, 2 * far.WAVES * len(space.core.phonons)), (0, 0)))
    carry = hint.ceiling, start, start, jnp.array(False), jnp.array(False), 0
    energy, vector, _, settled, converged, _ = jax.lax.while_loop(
        lambda carry: ~carry[3] & (carry[5] < 30), improve, carry
    )
    return energy, vector, settled & converged


def _push(space: Space, point: Point, hint: Hint, change: Point, vector: Vectors) -> Vectors:
    """dH times the vector."""

    def apply(point: Point) -> Vectors:
        return _operator(space, point, hint).shifted(jnp.zeros(1), point.couplings.dtype)(vector)

    return jax.jvp(apply, (point,), (change,))[1]


@jax.custom_jvp
def _eigenpair(space: Space, point: Point, hint: Hint) -> tuple[Float[Array, ""], Vectors]:
    energy, vector, converged = _lowest(space, point, hint, 1e-9)
    return require((energy, vector), converged, UNCONVERGED, ConvergenceError)


@_eigenpair.defjvp
def _eigenpair_jvp(primals: tuple, tangents: tuple) -> tuple[tuple, tuple]:
    space, point, hint = primals
    energy, vector = _eigenpair(space, point, hint)
    push = _push(space, point, hint, tangents[1], vector)
    operator = _operator(space, point, hint)
    tangent = outside_tangent(operator, energy, push, energy[None], vector[None])
    return (energy, vector), (jnp.vdot(vector, push).real, tangent)
