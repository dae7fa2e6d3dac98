"""Compiled ground-state solvers for one chunk of a batch.

Each takes a Hamiltonian, a correlator if correlations are wanted, and rows of couplings.
"""

import functools
from operator import add
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact, Int

from jaxphase.exact import stopping_rule
from jaxphase.exact.correlator import Correlator
from jaxphase.exact.hamiltonian import Hamiltonian
from jaxphase.exact.sector import Couplings
from jaxphase.models import Correlations
from jaxphase.numerics.deflation import Eigenpairs, lowest_eigenpairs
from jaxphase.numerics.lanczos import Schedule, Vectors, lowest_eigenpair
from jaxphase.numerics.mapping import each
from jaxphase.numerics.perturbation import eigenpair_tangents


class Observed(NamedTuple):
    expectations: Float[Array, "item term"]  # ∂E/∂couplings, which start with the density
    correlations: Correlations | None


class Solution(NamedTuple):
    energy: Float[Array, " item"]
    observed: Observed
    degenerate: Bool[Array, " item"]
    converged: Bool[Array, " item"]
    vector: Inexact[Array, "item row tile"] | None  # kept only for a derivative


def dense(
    hamiltonian: Hamiltonian,
    correlator: Correlator | None,
    couplings: Couplings,
    *,
    keep_vector: bool,
) -> Solution:
    def one(couplings: Array) -> Solution:
        energies, vectors = jnp.linalg.eigh(hamiltonian.matrix(couplings), symmetrize_input=False)
        resolution = stopping_rule.degeneracy(hamiltonian.width(couplings[None]))
        size = jnp.sum(energies - energies[0] <= resolution)
        return Solution(
            energy=energies[0],
            observed=_average(
                hamiltonian, correlator, couplings, vectors.T[..., None], size, keep_vector
            ),
            degenerate=size > 1,
            converged=jnp.isfinite(energies).all(),
            vector=vectors[:, :1] if keep_vector else None,
        )

    return each(one, couplings)


def mixed_precision_lanczos(
    hamiltonian: Hamiltonian,
    correlator: Correlator | None,
    ratio: float,
    couplings: Couplings,
    *,
    steps: int,
    keep_vector: bool,
) -> Solution:
    """Lanczos in float32 cycles, until residual / gap is below `ratio`. It needs a clear gap."""
    lanes, schedule = len(couplings), Schedule(steps, cycles=25, dtype=jnp.float32)

    def target(value: Array, gap: Array) -> Array:
        return stopping_rule.target_residual(hamiltonian, ratio, gap)

    # Configurations of low energy weigh most. The empirical falloff saves about two steps.
    excess = hamiltonian.diagonal(couplings) - hamiltonian.extremes(couplings)[0]
    start = hamiltonian.start(0, lanes) / (1 + jnp.abs(excess) / 10) ** 4
    start *= hamiltonian.likely_signs(couplings)
    pair = lowest_eigenpair(hamiltonian.operator(couplings), start, target, schedule)
    return Solution(
        energy=pair.value,
        observed=_observe(hamiltonian, correlator, couplings, pair.vector, keep_vector),
        degenerate=jnp.zeros(lanes, bool),
        converged=stopping_rule.is_converged(hamiltonian, couplings, pair, steps * schedule.cycles),
        vector=by_lane(hamiltonian, pair.vector) if keep_vector else None,
    )


def lowest_multiplet(
    hamiltonian: Hamiltonian, couplings: Float[Array, "1 term"], steps: int, slots: int
) -> tuple[Eigenpairs, Bool[Array, " 1"]]:
    """The ground multiplet and its gap, and whether they converged.

    It works in full precision, down to rounding, which resolves any splitting that is not a
    degeneracy.
    """
    floor = stopping_rule.residual_floor(hamiltonian)
    resolution = stopping_rule.degeneracy(hamiltonian.width(couplings))
    found = lowest_eigenpairs(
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
    # Degenerate states may mix freely.
    allowed = jnp.where(found.size > 1, resolution, stopping_rule.density_tolerance() * found.gap)
    return found, (found.size <= slots) & (found.residual <= jnp.maximum(allowed, floor))


def deflated_lanczos(
    hamiltonian: Hamiltonian,
    correlator: Correlator | None,
    couplings: Float[Array, "1 term"],
    *,
    steps: int,
    slots: int,
    keep_vector: bool,
) -> Solution:
    found, converged = lowest_multiplet(hamiltonian, couplings, steps, slots)
    observed = _average(
        hamiltonian, correlator, couplings[0], found.vectors, found.size, keep_vector
    )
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

    def one(couplings: Array, solution: Any, change: Array) -> tuple:
        pair, exists = (solution.energy[None], solution.vector[None]), ~solution.degenerate
        _, (moved,) = eigenpair_tangents(hamiltonian.operator, couplings, change, *pair, 0, exists)
        observe = functools.partial(_observe, hamiltonian, correlator, every=True)
        _, observed = jax.jvp(observe, (couplings, solution.vector), (change, moved))
        return jax.tree.map(lambda leaf: leaf[0], observed), moved

    return jax.vmap(one)(couplings[:, None], solution, change[:, None])


def by_lane(hamiltonian: Hamiltonian, vectors: Vectors) -> Inexact[Array, "lane row tile"]:
    return jnp.moveaxis(vectors.reshape(*hamiltonian.physical.shape, -1), -1, 0)


def _observe(
    hamiltonian: Hamiltonian,
    correlator: Correlator | None,
    couplings: Couplings,
    vectors: Vectors,
    every: bool,
) -> Observed:
    pairs = None if correlator is None else jax.vmap(correlator)(by_lane(hamiltonian, vectors))
    return Observed(hamiltonian.expectations(couplings, vectors, every), pairs)


def _average(
    hamiltonian: Hamiltonian,
    correlator: Correlator | None,
    couplings: Float[Array, " term"],
    vectors: Inexact[Array, "slot row tile"],
    size: Int[Array, ""],
    every: bool,
) -> Observed:
    """Over the first `size` vectors of one problem."""

    def observe(slot: Array | int) -> Observed:
        return _observe(hamiltonian, correlator, couplings[None], vectors[slot], every)

    zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(observe, 0))
    total = jax.lax.fori_loop(0, size, lambda slot, s: jax.tree.map(add, s, observe(slot)), zero)
    return jax.tree.map(lambda leaf: leaf[0] / size, total)
