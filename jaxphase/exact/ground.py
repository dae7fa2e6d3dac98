"""Exact ground states of a batch, with implicit derivatives."""

import functools

import jax
from jaxtyping import Array, ArrayLike, Float

from jaxphase.exact import eigensolvers
from jaxphase.exact.basis import Sector
from jaxphase.exact.correlator import build_correlator
from jaxphase.exact.eigensolvers import Solution
from jaxphase.exact.hamiltonian import Couplings
from jaxphase.exact.plan import Job, Method, Plan, make_plan
from jaxphase.exact.problems import pose
from jaxphase.models import Correlations, GroundState, Lattice
from jaxphase.numerics.batch import batch_map
from jaxphase.numerics.checks import ConvergenceError, is_traced, no_tangent, require
from jaxphase.numerics.mapping import fold_vmap, redo_where


def ground_state(
    model: Lattice, potential: Float[ArrayLike, "*batch site"], *, method: Method = "auto"
) -> GroundState:
    """The lowest eigenstate of `model` in each potential, with densities right to 1e-7.

    A degenerate ground state gives the average over its multiplet. `method` is chosen for
    speed unless it is forced.

    >>> import jaxphase as jp
    >>> state = jp.exact.ground_state(jp.Spinless(sites=3, particles=2, V=0.0), [0, 0, 0])
    >>> print(f"{state.energy:.9f}", state.density)
    -1.000000000 [0.66666667 0.66666667 0.66666667]
    """
    batch, sector, couplings = pose(model, potential)
    # The derivative rule's wrapper would take a sixth of a small ring's time.
    run = solve if is_traced(couplings) else solve.fun
    solution = run(make_plan(Job(sector, method), len(couplings)), False, couplings)
    return batch.ground_state(solution.energy, solution.observed.expectations[:, : model.sites])


def correlations(
    model: Lattice, potential: Float[ArrayLike, "*batch site"], *, method: Method = "auto"
) -> Correlations:
    """⟨nᵢnⱼ⟩ and ⟨c†ᵢcⱼ⟩ in the state that `ground_state` describes.

    >>> import jaxphase as jp
    >>> pairs = jp.exact.correlations(jp.Spinless(sites=4, particles=1), [0, 0, 0, 0])
    >>> print(pairs.one_body[0], pairs.density_density[0])
    [0.25 0.25 0.25 0.25] [0.25 0.   0.   0.  ]
    """
    batch, sector, couplings = pose(model, potential)
    plan = make_plan(Job(sector, method, correlations=True), len(couplings))
    return batch.restore(solve(plan, False, couplings).observed.correlations)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def solve(plan: Plan, keep_vector: bool, couplings: Couplings) -> Solution:
    def run(rows: Couplings) -> Solution:
        # A vector that is kept has to stay in the layout that was planned for it.
        as_planned = keep_vector or len(rows) == count
        return _run(plan if as_planned else make_plan(plan.job, len(rows)), keep_vector, rows)

    count = len(couplings)
    return fold_vmap(run, couplings)


def _operators(plan: Plan) -> tuple:
    wanted = plan.job.correlations
    return plan.hamiltonian, build_correlator(plan.job.sector, plan.cut) if wanted else None


def _aim(sector: Sector, count: int, differentiated: bool) -> float:
    """For residual / gap."""
    # Finite differences magnify the iteration's error, so it is driven down where that is cheap.
    if differentiated or count * sector.states <= 30_000:
        return 1e-11
    return eigensolvers.density_tolerance() / len(sector.species)  # each adds its error


def _run(plan: Plan, keep_vector: bool, couplings: Couplings) -> Solution:
    run = functools.partial(batch_map, label="exact ground states", keep_vector=keep_vector)
    shared = _operators(plan)

    def carefully(rows: Couplings) -> Solution:
        solver, chunks = eigensolvers.careful_lanczos, plan.careful_chunks
        return run(solver, shared, (rows,), chunks, steps=plan.careful_steps, slots=plan.slots)

    if plan.dense:
        solution = run(eigensolvers.dense, shared, (couplings,), plan.chunks)
    else:
        aim = _aim(plan.job.sector, len(couplings), keep_vector)
        solver = eigensolvers.quick_lanczos
        solution = run(solver, (*shared, aim), (couplings,), plan.chunks, steps=plan.steps)
        solution = redo_where(~solution.converged, carefully, (couplings,), solution)
    return require(
        solution,
        solution.converged,
        "the ground state did not converge: its lowest levels are too many or too close for "
        "Lanczos. Use method='dense', or, if a symmetry crowds them, a small random potential",
        ConvergenceError,
    )


@solve.defjvp
def _solve_jvp(
    plan: Plan, keep_vector: bool, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Solution, Solution]:
    (couplings,), (change,) = primals, tangents
    solution = solve(plan, True, couplings)
    items = couplings, solution, change
    observed, vector = batch_map(eigensolvers.response, _operators(plan), items, plan.chunks)
    energy = (change * solution.observed.expectations).sum(axis=1)  # Hellmann-Feynman
    flat = no_tangent(solution.converged)
    tangent = Solution(energy, observed, flat, flat, vector)
    if keep_vector:
        return solution, tangent
    return solution._replace(vector=None), tangent._replace(vector=None)
