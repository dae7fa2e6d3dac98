"""Exact ground states of a batch, with implicit derivatives."""

import functools
from collections.abc import Callable
from typing import Literal

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxphase.exact import eigensolvers
from jaxphase.exact.eigensolvers import Solution
from jaxphase.exact.hamiltonian import build
from jaxphase.exact.plan import Plan, make_plan
from jaxphase.models import GroundState, Spinless, lattice
from jaxphase.numerics.batch import batch_map, redo_where
from jaxphase.numerics.checks import AnyArray, ConvergenceError, array_module, is_traced, require


def ground_state(
    model: Spinless,
    potential: Float[ArrayLike, "*batch site"],
    *,
    method: Literal["auto", "dense", "lanczos"] = "auto",
) -> GroundState:
    """The lowest eigenstate of `model` in each potential, with densities right to 1e-7.

    A degenerate ground state gives the average over its multiplet. `method` is chosen for
    speed unless it is forced.

    >>> import jaxphase as jp
    >>> state = jp.exact.ground_state(jp.Spinless(sites=3, particles=2, V=0.0), [0, 0, 0])
    >>> print(f"{state.energy:.9f}", state.density)
    -1.000000000 [0.66666667 0.66666667 0.66666667]
    """
    batch = lattice(model).batch(potential)
    plan = make_plan(model.sites, model.particles, model.boundary, method, len(batch.potentials))
    couplings = array_module(batch).column_stack([batch.potentials, batch.models.V])
    solution = _solve(plan, False, couplings)
    return batch.ground_state(solution.energy, solution.expectations[:, :-1])


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _solve(plan: Plan, keep_vector: bool, couplings: Float[Array, "item term"]) -> Solution:
    if not is_traced(couplings):
        return _run(plan, keep_vector, couplings)
    solve = jax.custom_batching.custom_vmap(functools.partial(_run, plan, keep_vector))

    @solve.def_vmap
    def as_one_batch(size: int, batched: list[bool], couplings: Array) -> tuple[Solution, Solution]:
        """`vmap` would give each of its problems a work space at once, however many there are."""
        _, count, terms = couplings.shape
        # A vector that is kept has to stay in the layout that was planned for it.
        merged = plan if keep_vector else plan.for_batch(size * count)
        solution = _solve(merged, keep_vector, couplings.reshape(-1, terms))
        solution = jax.tree.map(lambda leaf: leaf.reshape(size, count, *leaf.shape[1:]), solution)
        return solution, jax.tree.map(lambda _: True, solution)

    return solve(couplings)


def _run(plan: Plan, keep_vector: bool, couplings: Float[Array, "item term"]) -> Solution:
    def run(solver: Callable[..., Solution], couplings: Array, **options: int) -> Solution:
        shared = (build(*plan.lattice),)
        label = "exact ground states"
        return batch_map(
            solver, shared, (couplings,), label=label, keep_vector=keep_vector, **options
        )

    chunks = {"chunk": plan.chunk, "item_bytes": plan.item_bytes}
    if plan.dense:
        solution = run(eigensolvers.dense, couplings, **chunks)
    else:
        solution = run(eigensolvers.quick_lanczos, couplings, steps=plan.steps, **chunks)
        careful = functools.partial(
            run,
            eigensolvers.careful_lanczos,
            chunk=1,
            item_bytes=plan.careful_bytes,
            steps=plan.careful_steps,
            slots=plan.slots,
        )
        solution = redo_where(~solution.converged, careful, (couplings,), solution)
    return require(
        solution,
        solution.converged,
        "the ground state did not converge: its lowest levels are too many or too close for "
        "Lanczos. Use method='dense', or split them with a small random potential",
        ConvergenceError,
    )


@_solve.defjvp
def _solve_jvp(
    plan: Plan, keep_vector: bool, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Solution, Solution]:
    (couplings,), (change,) = primals, tangents
    solution = _solve(plan, True, couplings)
    expectations, vector = batch_map(
        eigensolvers.response,
        (build(*plan.lattice),),
        (couplings, solution, change),
        chunk=plan.chunk,
        item_bytes=plan.item_bytes,
    )
    flat: AnyArray = np.zeros(len(couplings), jax.dtypes.float0)
    energy = (change * solution.expectations).sum(axis=1)  # Hellmann-Feynman
    tangent = Solution(energy, expectations, flat, flat, vector)
    if keep_vector:
        return solution, tangent
    return solution._replace(vector=None), tangent._replace(vector=None)
