"""Compiled ground-state solvers for one chunk of a batch.

Each takes a Hamiltonian, a correlator if correlations are wanted, and rows of couplings.
"""

from operator import add
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact, Int

from jaxphase.exact.correlator import Correlator
from jaxphase.exact.hamiltonian import Couplings, Hamiltonian
from jaxphase.models import Correlations
from jaxphase.numerics.checks import AnyArray, rounding
from jaxphase.numerics.isolation import is_isolated
from jaxphase.numerics.lanczos import Schedule, Vectors, lowest_level
from jaxphase.numerics.levels import Levels, lowest_levels
from jaxphase.numerics.mapping import each
from jaxphase.numerics.perturbation import outside_tangent


class Observed(NamedTuple):
    expectations: Float[Array, "item term"]  # ∂E/∂couplings, which start with the density
    correlations: Correlations | None


class Solution(NamedTuple):
    energy: Float[Array, " item"]
    observed: Observed
    degenerate: Bool[Array, " item"]
    converged: Bool[Array, " item"]
    vector: Inexact[AnyArray, "item row tile"]  # None, unless kept for a derivative


def density_tolerance() -> float:
    return max(1e-7, 1e3 * rounding())


def degeneracy(width: Array) -> Array:
    """Levels closer than this count as one."""
    return max(1e-11, 10 * rounding()) * width


def residual_floor(hamiltonian: Hamiltonian) -> float:
    return 8 * rounding() * (hamiltonian.most_hops + 4)


def dense(
    hamiltonian: Hamiltonian,
    correlator: Correlator | None,
    couplings: Couplings,
    *,
    keep_vector: bool,
) -> Solution:
    def one(couplings: Array) -> Solution:
        levels, vectors = jnp.linalg.eigh(hamiltonian.matrix(couplings), symmetrize_input=False)
        size = jnp.sum(levels - levels[0] <= degeneracy(hamiltonian.width(couplings[None])))
        return Solution(
            energy=levels[0],
            observed=_average(hamiltonian, correlator, couplings, vectors.T[..., None], size),
            degenerate=size > 1,
            converged=jnp.isfinite(levels).all(),
            vector=vectors[:, :1] if keep_vector else None,
        )

    return each(one, couplings)


def quick_lanczos(
    hamiltonian: Hamiltonian,
    correlator: Correlator | None,
    aim: float,
    couplings: Couplings,
    *,
    steps: int,
    keep_vector: bool,
) -> Solution:
    """Mixed precision, for a ground state that stands clear of the next level.

    The density errs by at most the angle to the true state, and that by residual / gap, which is
    brought down to `aim`. The gap that this Krylov space shows can be far too large, so a
    second one has to confirm it.
    """
    lanes, tolerance = len(couplings), density_tolerance()
    operator = hamiltonian.operator(couplings)
    schedule = Schedule(steps, cycles=25, dtype=jnp.float32)

    def target(value: Array, gap: Array) -> Array:
        return jnp.maximum(aim * gap, jnp.minimum(residual_floor(hamiltonian), tolerance * gap))

    # Configurations of low energy weigh most. The empirical falloff saves about two steps.
    diagonal = hamiltonian.diagonal(couplings)
    excess = diagonal - hamiltonian.extremes(couplings)[0]
    start = hamiltonian.start(0, lanes) / (1 + jnp.abs(excess) / 10) ** 4
    level = lowest_level(operator, start, target, schedule)
    converged = level.residual <= tolerance * level.gap
    converged &= is_isolated(
        operator,
        diagonal,
        hamiltonian.sublattice(),
        level,
        hamiltonian.probe(lanes),
        clearance=level.residual / tolerance / 8,
        risk=max(1e-4, 10 * tolerance),
        max_steps=steps * schedule.cycles,
    )
    return Solution(
        energy=level.value,
        observed=_observe(hamiltonian, correlator, couplings, level.vector),
        degenerate=jnp.zeros(lanes, bool),
        converged=converged,
        vector=_by_lane(hamiltonian, level.vector) if keep_vector else None,
    )


def lowest_multiplet(
    hamiltonian: Hamiltonian, couplings: Float[Array, "1 term"], steps: int, slots: int
) -> tuple[Levels, Bool[Array, " 1"]]:
    """The ground level with its partners and its gap, and whether they converged.

    It works in full precision, down to rounding, which resolves any splitting that is not a
    degeneracy.
    """
    floor, resolution = residual_floor(hamiltonian), degeneracy(hamiltonian.width(couplings))
    found = lowest_levels(
        hamiltonian.operator(couplings),
        hamiltonian.start,
        # Rounding hides the residual's last digits, but a narrow gap magnifies them.
        Schedule(steps, cycles=20_000 // steps, dtype=couplings.dtype, margin=0.01),
        count=1,
        slots=slots,
        residual=floor,
        lift=4,
        degeneracy=resolution,
    )
    # Levels that count as one may mix freely.
    allowed = jnp.where(found.size > 1, resolution, density_tolerance() * found.gap)
    return found, (found.size <= slots) & (found.residual <= jnp.maximum(allowed, floor))


def careful_lanczos(
    hamiltonian: Hamiltonian,
    correlator: Correlator | None,
    couplings: Float[Array, "1 term"],
    *,
    steps: int,
    slots: int,
    keep_vector: bool,
) -> Solution:
    found, converged = lowest_multiplet(hamiltonian, couplings, steps, slots)
    observed = _average(hamiltonian, correlator, couplings[0], found.vectors, found.size)
    return Solution(
        energy=found.values[0],
        observed=jax.tree.map(lambda leaf: leaf[None], observed),
        degenerate=found.size[None] > 1,
        converged=converged,
        vector=found.vectors[:1] if keep_vector else None,
    )


def response(
    hamiltonian: Hamiltonian,
    correlator: Correlator | None,
    couplings: Couplings,
    solution: Solution,
    change: Couplings,
) -> tuple[Observed, Inexact[Array, "item row tile"]]:
    """How the observables and the vector follow a small `change` of the couplings."""

    def one(
        couplings: Array, energy: Array, vector: Array, degenerate: Array, change: Array
    ) -> tuple:
        _, push = jax.jvp(lambda c: hamiltonian.apply(c, vector), (couplings,), (change,))
        operator = hamiltonian.operator(couplings)
        tangent = outside_tangent(operator, energy, push, energy[None], vector[None], ~degenerate)
        _, observed = jax.jvp(
            lambda c, v: _observe(hamiltonian, correlator, c, v),
            (couplings, vector),
            (change, tangent),
        )
        return jax.tree.map(lambda leaf: leaf[0], observed), tangent

    states = solution.energy, solution.vector, solution.degenerate
    return jax.vmap(one)(couplings[:, None], *states, change[:, None])


def _by_lane(hamiltonian: Hamiltonian, vectors: Vectors) -> Inexact[Array, "lane row tile"]:
    return jnp.moveaxis(vectors.reshape(*hamiltonian.physical.shape, -1), -1, 0)


def _observe(
    hamiltonian: Hamiltonian, correlator: Correlator | None, couplings: Couplings, vectors: Vectors
) -> Observed:
    pairs = None if correlator is None else jax.vmap(correlator)(_by_lane(hamiltonian, vectors))
    return Observed(hamiltonian.expectations(couplings, vectors), pairs)


def _average(
    hamiltonian: Hamiltonian,
    correlator: Correlator | None,
    couplings: Float[Array, " term"],
    vectors: Inexact[Array, "slot row tile"],
    size: Int[Array, ""],
) -> Observed:
    """Over the first `size` vectors of one problem."""

    def observe(slot: Array | int) -> Observed:
        return _observe(hamiltonian, correlator, couplings[None], vectors[slot])

    zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(observe, 0))
    total = jax.lax.fori_loop(0, size, lambda slot, s: jax.tree.map(add, s, observe(slot)), zero)
    return jax.tree.map(lambda leaf: leaf[0] / size, total)
