"""Exact ground states of a batch, with implicit derivatives."""

import functools

from jaxtyping import ArrayLike, Float

from jaxphase.exact import eigensolvers
from jaxphase.exact.correlator import build_correlator
from jaxphase.exact.eigensolvers import Solution
from jaxphase.exact.plan import Job, Method, Plan, make_plan
from jaxphase.exact.sector import Couplings, Problems
from jaxphase.exact.stopping_rule import target_ratio
from jaxphase.models import Correlations, GroundState, Lattice
from jaxphase.numerics.arrays import no_tangent
from jaxphase.numerics.batch import batch_map
from jaxphase.numerics.checks import ConvergenceError, require
from jaxphase.numerics.mapping import batch_solver, redo_where

_UNCONVERGED = (
    "the ground state did not converge: its lowest eigenvalues are too many or too close for "
    "Lanczos. Use method='dense', or, if a symmetry crowds them, a small random potential"
)


def ground_state(
    model: Lattice, potential: Float[ArrayLike, "*batch site"], *, method: Method = "auto"
) -> GroundState:
    """The ground state in each potential, by exact diagonalisation.

    A degenerate ground state gives the average over its multiplet. The results can be
    differentiated in ε and in every coupling.

    Args:
        model: A `Spinless`, `Hubbard` or `XXZ` lattice.
        potential: The site energies ε, of shape `(*batch, sites)`, or one number for all sites.
        method: "dense", "lanczos", or "auto" for the faster one.

    Returns:
        `energy`, of shape `(*batch)`, to 1e-8, and `density`, `(*batch, sites)`, to 1e-7.

    Raises:
        ValueError: If the shapes disagree, a value is not finite, or memory cannot hold the job.
        ConvergenceError: If the lowest eigenvalues are too many or too close for Lanczos.

    Examples:
        >>> import jaxphase as jp
        >>> state = jp.exact.ground_state(jp.Spinless(sites=3, particles=2, V=0.0), [0, 0, 0])
        >>> print(f"{state.energy:.9f}", state.density)
        -1.000000000 [0.66666667 0.66666667 0.66666667]
    """
    batch, sector, couplings, units = Problems.of(model, potential)
    solution = solve(Job(sector, method), None, couplings)
    density = solution.observed.expectations[:, : model.sites]
    return batch.ground_state(units * solution.energy, density)


def correlations(
    model: Lattice, potential: Float[ArrayLike, "*batch site"], *, method: Method = "auto"
) -> Correlations:
    """⟨nᵢnⱼ⟩, ⟨c†ᵢcⱼ⟩, ⟨SᶻᵢSᶻⱼ⟩ and each spin's density in the state that `ground_state` describes.

    Args:
        model: A `Spinless`, `Hubbard` or `XXZ` lattice.
        potential: The site energies ε, of shape `(*batch, sites)`, or one number for all sites.
        method: "dense", "lanczos", or "auto" for the faster one.

    Returns:
        Matrices of shape `(*batch, sites, sites)`, and densities, right to 1e-7.

    Raises:
        ValueError: If the shapes disagree, a value is not finite, or memory cannot hold the job.
        ConvergenceError: If the lowest eigenvalues are too many or too close for Lanczos.

    Examples:
        >>> import jaxphase as jp
        >>> pairs = jp.exact.correlations(jp.Spinless(sites=4, particles=1), [0, 0, 0, 0])
        >>> print(pairs.one_body[0], pairs.density_density[0])
        [0.25 0.25 0.25 0.25] [0.25 0.   0.   0.  ]
    """
    batch, sector, couplings, _ = Problems.of(model, potential)
    job = Job(sector, method, correlations=True)
    return batch.restore(solve(job, None, couplings).observed.correlations)


@batch_solver(static=2)
def solve(job: Job, kept: Plan | None, couplings: Couplings) -> Solution:
    """With a plan in `kept` the vectors are returned too, in that plan's layout."""
    plan, keep_vector = kept or make_plan(job, len(couplings)), kept is not None
    run = functools.partial(batch_map, label="exact ground states", keep_vector=keep_vector)
    shared = _operators(plan)

    def with_deflation(rows: Couplings) -> Solution:
        solver, chunks = eigensolvers.deflated_lanczos, plan.deflated_chunks
        return run(solver, shared, (rows,), chunks, steps=plan.deflated_steps, slots=plan.slots)

    if plan.dense:
        solution = run(eigensolvers.dense, shared, (couplings,), plan.chunks)
    else:
        ratio = target_ratio(job.sector, len(couplings), keep_vector)
        solver = eigensolvers.mixed_precision_lanczos
        solution = run(solver, (*shared, ratio), (couplings,), plan.chunks, steps=plan.steps)
        solution = redo_where(~solution.converged, with_deflation, (couplings,), solution)
    return require(solution, solution.converged, _UNCONVERGED, ConvergenceError)


@solve.defjvp
def _solve_jvp(job: Job, kept: Plan | None, primals: tuple, tangents: tuple) -> tuple:
    (couplings,), (change,) = primals, tangents
    plan = kept or make_plan(job, len(couplings))
    solution = solve(job, plan, couplings)
    items = couplings, solution, change
    observed, vector = batch_map(eigensolvers.response, _operators(plan), items, plan.chunks)
    energy = (change * solution.observed.expectations).sum(axis=1)  # Hellmann-Feynman
    flat = no_tangent(solution.converged)
    both = solution, Solution(energy, observed, flat, flat, vector)
    return both if kept else tuple(half._replace(vector=None) for half in both)


def _operators(plan: Plan) -> tuple:
    wanted = plan.job.correlations
    return plan.hamiltonian, build_correlator(plan.job.sector, plan.cut) if wanted else None
