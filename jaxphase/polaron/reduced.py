"""A polaron's whole band from its states at a few momenta.

The state at any K lies very nearly in their span, where H(K) is a small matrix. Time reversal
makes the state at −K the conjugate of that at K, so the span has a real basis.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxphase.numerics.checks import AnyArray, rounding
from jaxphase.numerics.lanczos import Schedule, lowest_level
from jaxphase.numerics.mapping import each
from jaxphase.polaron.hamiltonian import Couplings, Space

GRID = np.linspace(0, np.pi, 16)
_NEAR = 0.45  # a phonon whose amplitude decays more slowly than e^{−0.45 d} counts as far


class Reduced(NamedTuple):
    """One polaron in the small basis."""

    parts: Float[Array, "3 basis basis"]  # H₀, H₊ and H₋
    outside: Float[Array, "part_basis part_basis"]  # the overlaps of what they send out of it
    leak: Float[Array, "2 basis basis"]
    bare: Float[Array, " basis"]


class Survey(NamedTuple):
    reduced: Reduced
    energies: Float[Array, " grid"]
    weights: Float[AnyArray, " cloud"]  # the largest over the grid, by importance
    ground_weights: Float[AnyArray, " cloud"]


class Reading(NamedTuple):
    energy: Float[Array, ""]
    slope: Float[Array, ""]
    residue: Float[Array, ""]
    leak: Float[Array, "2"]
    unresolved: Float[Array, ""]  # how much lower the energy may be in the whole space


class Minimum(NamedTuple):
    momentum: Float[Array, ""]
    energy: Float[Array, ""]
    error: Float[Array, "2"]  # which allows for a rival minimum; the two kinds of `Graph.lost`
    margin: Float[Array, ""]  # this near the threshold, a state needs the far phonon


def survey(
    space: Space,
    importance: Float[Array, " grid"],
    residual: float,
    couplings: Float[Array, "item 4"],
) -> Survey:
    def one(couplings: Couplings) -> Survey:
        def target(values: Array, gaps: Array) -> Array:
            # States at the threshold converge slowly, and are solved again anyway.
            crowded = (values - values.min() > 0.95 * couplings[0]) & (gaps < 0.1)
            return jnp.where(crowded, 1e-4, residual)

        start = jnp.zeros((2 * space.size, len(GRID))).at[::2].set(space.start[:, None])
        operator = space.graph.real_operator(couplings, jnp.asarray(GRID))
        level = lowest_level(operator, start, target, Schedule(41, 12, jnp.float32))
        basis = jnp.linalg.qr(level.vector.reshape(space.size, -1)).Q
        part = space.graph.parts(couplings, basis.dtype)
        images = jnp.hstack([part(step, basis) for step in (0, 1, -1)])
        inside = basis.T @ images
        outside = images - basis @ inside
        leak = space.graph.leak(couplings, level.value.min())
        if space.core is not None:  # the tail is left out here, and starts at the edge
            leak = leak.at[:, -2 * len(space.core.phonons) :].add(4)
        reduced = Reduced(
            parts=jnp.stack(jnp.hsplit(inside, 3)),
            outside=outside.T @ outside,
            leak=jnp.stack([basis.T * row @ basis for row in leak]),
            bare=basis[0],
        )
        weights = (level.vector[::2] ** 2 + level.vector[1::2] ** 2).astype(jnp.float32)
        # Clouds that symmetry keeps out of the ground state matter as soon as it moves.
        lowest = (weights * (jnp.abs(np.arange(len(GRID)) - level.value.argmin()) <= 2)).max(axis=1)
        return Survey(reduced, level.value, (importance * weights).max(axis=1), lowest)

    return each(one, couplings)


def read(reduced: Reduced, momentum: Float[Array, ""], room: Array | float) -> Reading:
    """`room` is the most that the gap above the state can be."""
    phases = jnp.exp(1j * momentum * np.array([0, 1, -1]))
    levels, vectors = jnp.linalg.eigh(jnp.tensordot(phases, reduced.parts, 1))
    vector = vectors[:, 0]
    spread = jnp.kron(phases, vector)
    residual = jnp.sqrt(jnp.abs(jnp.vdot(spread, reduced.outside @ spread)))
    gap = jnp.clip(jnp.minimum(levels[1], room) - levels[0], residual + rounding())
    return Reading(
        energy=levels[0],
        slope=-2 * (phases[1] * jnp.vdot(vector, reduced.parts[1] @ vector)).imag,
        residue=jnp.abs(reduced.bare @ vector) ** 2,
        leak=(reduced.leak @ vector @ vector.conj()).real,
        unresolved=residual**2 / gap,
    )


def read_points(
    reduced: Reduced,
    thresholds: Float[Array, " item"],
    items: Int[Array, " point"],
    momenta: Float[Array, " point"],
) -> Reading:
    def one(item: Array, momentum: Array) -> Reading:
        return read(jax.tree.map(lambda leaf: leaf[item], reduced), momentum, thresholds[item])

    return each(one, items, momenta)


def minima(reduced: Reduced, omega: Float[Array, " item"]) -> Minimum:
    return each(_minimum, reduced, omega)


def _minimum(reduced: Reduced, omega: Float[Array, ""]) -> Minimum:
    def read_all(momenta: Array, room: Array | float = np.inf) -> Reading:
        return each(lambda momentum: read(reduced, momentum, room), momenta)

    def bisect(_: Array, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = bracket[0].mean(axis=0)
        slope = read_all(middle).slope
        moves = jnp.stack([slope < 0, slope >= 0])
        return jnp.where(moves, middle, bracket[0]), jnp.where(moves, slope, bracket[1])

    # Minima lie where the slope turns up; by symmetry it does so outside 0 and π.
    grid, coarse = jnp.asarray(GRID), read_all(jnp.asarray(GRID))
    rising: Bool[Array, " grid"] = (coarse.slope > 0).at[0].set(False).at[-1].set(True)
    depth = jnp.minimum(coarse.energy[:-1], coarse.energy[1:])
    depth = jnp.where(rising[1:] & ~rising[:-1], depth, jnp.inf)
    best = jnp.argsort(depth)[:2]  # the ground state can jump between two
    ends = jnp.stack([best, best + 1])
    (low, high), slopes = jax.lax.fori_loop(0, 12, bisect, (grid[ends], coarse.slope[ends]))
    secant = low + (high - low) * jnp.nan_to_num(slopes[0] / (slopes[0] - slopes[1])).clip(0, 1)
    momenta = jnp.where(low == 0, 0, jnp.where(high == np.pi, np.pi, secant))
    found = read_all(momenta, coarse.energy.min() + omega)
    lowest = found.energy.argmin()
    momentum, energy = momenta[lowest], found.energy[lowest]
    floors = [r.energy[:, None] - r.leak for r in (coarse, found)]
    error = energy - jnp.vstack(floors).min(axis=0) + found.unresolved[lowest]
    rise = read_all(momentum + jnp.array([-_NEAR, _NEAR])).energy.max() - energy
    return Minimum(momentum, energy, error, jnp.minimum(rise, omega / 2))
