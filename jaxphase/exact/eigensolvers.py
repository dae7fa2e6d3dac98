"""Compiled ground-state solvers for one chunk of a batch.

Each takes a Hamiltonian and rows of couplings (ε₁, …, ε_L, V), and returns a `Solution`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxphase.exact.hamiltonian import Hamiltonian
from jaxphase.numerics.batch import each
from jaxphase.numerics.checks import AnyArray, rounding
from jaxphase.numerics.lanczos import Level, Schedule, lowest_level
from jaxphase.numerics.multiplet import eigenvector_tangent, lowest_multiplet


class Solution(NamedTuple):
    energy: Float[Array, " item"]
    expectations: Float[Array, "item term"]  # ∂E/∂couplings: the density, then ⟨Σ nᵢnᵢ₊₁⟩
    degenerate: Bool[Array, " item"]
    converged: Bool[Array, " item"]
    vector: Float[AnyArray, "item row tile"]  # None, unless kept for a derivative


def _density_tolerance() -> float:
    return max(1e-7, 1e3 * rounding())


def _degeneracy(width: Array) -> Array:
    return max(1e-11, 10 * rounding()) * width


def dense(
    hamiltonian: Hamiltonian, couplings: Float[Array, "item term"], *, keep_vector: bool
) -> Solution:
    hopping = hamiltonian.hop(jnp.eye(len(hamiltonian.physical)))
    diagonals = hamiltonian.diagonal(couplings).T
    levels, vectors = each(lambda d: jnp.linalg.eigh(hopping + jnp.diag(d)), diagonals)
    above = levels - levels[:, :1]
    member = above <= _degeneracy(above[:, -1:])
    size = member.sum(axis=1)
    probabilities = jnp.sum(member[:, None] * vectors**2, axis=2).T / size
    return Solution(
        energy=levels[:, 0],
        expectations=hamiltonian.expectations(probabilities, len(couplings)),
        degenerate=size > 1,
        converged=jnp.isfinite(levels).all(axis=1),
        vector=vectors[:, :, :1] if keep_vector else None,
    )


def quick_lanczos(
    hamiltonian: Hamiltonian, couplings: Float[Array, "item term"], *, steps: int, keep_vector: bool
) -> Solution:
    """Mixed precision, for a ground state that stands clear of the next level.

    The density errs by at most the angle to the true state, and that by residual / gap. A gap
    below the residual goes unseen, so where there may be one, a second start has to agree.
    """
    lanes, tolerance = len(couplings), _density_tolerance()
    operator = hamiltonian.operator(couplings)
    schedule = Schedule(steps, cycles=25, dtype=jnp.float32)
    suspect = _may_be_symmetric(couplings[:, :-1])

    def attempt(index: Array, state: tuple[Level, Array]) -> tuple[Level, Array]:
        earlier, converged = state
        start = hamiltonian.start(index, lanes)
        level = lowest_level(operator, start, lambda _, gap: tolerance * gap, schedule)
        apart = level.vector - jnp.sign(operator.dot(level.vector, earlier.vector)) * earlier.vector
        agrees = (index == 0) | (operator.dot(apart, apart) <= (2 * tolerance) ** 2)
        return level, converged & agrees & (level.residual <= tolerance * level.gap)

    zero = jnp.zeros(lanes)
    state = Level(zero, hamiltonian.start(0, lanes), zero, zero), jnp.ones(lanes, bool)
    level, converged = jax.lax.fori_loop(0, 1 + suspect.any(), attempt, state)
    vector = level.vector.reshape(*hamiltonian.physical.shape, lanes)
    return Solution(
        energy=level.value,
        expectations=hamiltonian.expectations(level.vector**2, lanes),
        degenerate=jnp.zeros(lanes, bool),
        converged=converged,
        vector=jnp.moveaxis(vector, -1, 0) if keep_vector else None,
    )


def careful_lanczos(
    hamiltonian: Hamiltonian,
    couplings: Float[Array, "1 term"],
    *,
    steps: int,
    slots: int,
    keep_vector: bool,
) -> Solution:
    """Full precision, down to rounding, which resolves any splitting that is not a degeneracy."""
    floor = 8 * rounding() * (hamiltonian.most_hops + 4)
    degeneracy = _degeneracy(jnp.ptp(hamiltonian.diagonal(couplings)) + hamiltonian.most_hops)
    found = lowest_multiplet(
        hamiltonian.operator(couplings),
        hamiltonian.start,
        Schedule(steps, cycles=20_000 // steps, dtype=couplings.dtype),
        slots=slots,
        residual=floor,
        degeneracy=degeneracy,
    )
    # Levels that count as one may mix freely.
    allowed = jnp.where(found.size > 1, degeneracy, _density_tolerance() * found.gap)
    return Solution(
        energy=found.value,
        expectations=hamiltonian.expectations(jnp.sum(found.vectors**2, axis=0) / found.size, 1),
        degenerate=found.size[None] > 1,
        converged=(found.size <= slots) & (found.residual <= jnp.maximum(allowed, floor)),
        vector=found.vectors[:1] if keep_vector else None,
    )


def _may_be_symmetric(potential: Float[Array, "item site"]) -> Bool[Array, " item"]:
    """Whether two sites match, as they are or with particles and holes exchanged.

    Levels closer than the residual come from a symmetry, of the whole potential or of two wells
    in it, and every symmetry matches some sites.
    """
    centred = potential - potential.mean(axis=1, keepdims=True)
    values = jnp.concatenate([centred, -centred], axis=1)
    close = jnp.abs(centred[:, :, None] - values[:, None, :]) < 100 * _density_tolerance()
    return close.sum(axis=(1, 2)) > potential.shape[1]


def response(
    hamiltonian: Hamiltonian,
    couplings: Float[Array, "item term"],
    solution: Solution,
    change: Float[Array, "item term"],
) -> tuple[Float[Array, "item term"], Float[Array, "item row tile"]]:
    """How the expectations and the vector follow a small `change` of the couplings."""

    def one(
        couplings: Array, energy: Array, vector: Array, degenerate: Array, change: Array
    ) -> tuple:
        operator = hamiltonian.operator(couplings[None])
        push = hamiltonian.diagonal(change[None]) * vector
        tangent = eigenvector_tangent(operator, energy[None], vector, push, degenerate)
        return hamiltonian.expectations(2 * vector * tangent, 1)[0], tangent

    return jax.vmap(one)(couplings, solution.energy, solution.vector, solution.degenerate, change)
