"""Energy levels of a batch, with implicit derivatives."""

import functools
from collections.abc import Hashable

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact

from jaxphase.exact.eigensolvers import degeneracy
from jaxphase.exact.hamiltonian import Couplings, Hamiltonian
from jaxphase.exact.plan import Job, Method, Plan, make_plan
from jaxphase.exact.problems import pose
from jaxphase.models import Lattice
from jaxphase.numerics.batch import Chunks, batch_map
from jaxphase.numerics.checks import (
    ConvergenceError,
    full_precision,
    require,
    rounding,
    whole_number,
)
from jaxphase.numerics.lanczos import Schedule
from jaxphase.numerics.levels import Levels, lowest_levels
from jaxphase.numerics.mapping import each, each_tangent, fold_vmap, redo_where
from jaxphase.numerics.perturbation import close, eigenbasis, outside_tangent, rotation

_UNCONVERGED = (
    "the spectrum did not converge: its levels are too many or too close for Lanczos. "
    "Use method='dense', or a smaller count"
)


def spectrum(
    model: Lattice,
    potential: Float[ArrayLike, "*batch site"],
    count: int | None = None,
    *,
    method: Method = "auto",
) -> Float[Array, "*batch level"]:
    """The lowest `count` energy levels in rising order, or all of them, right to 1e-9.

    A degenerate level appears as often as it has states.

    >>> import jaxphase as jp
    >>> print(jp.exact.spectrum(jp.Spinless(sites=6, particles=1), [0] * 6, count=4))
    [-2. -1. -1.  1.]
    """
    batch, sector, couplings = pose(model, potential)
    count = sector.states if count is None else whole_number(count, "count", least=1)
    if count > sector.states:
        raise ValueError(f"count is {count}, but the model has only {sector.states} levels.")
    levels = _solve(Job(sector, method, count), couplings)
    return batch.restore(levels + batch.offsets[:, None])


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solve(job: Job, couplings: Couplings) -> Float[Array, "item level"]:
    return fold_vmap(functools.partial(_run, job), couplings)


def _run(job: Job, couplings: Couplings) -> Float[Array, "item level"]:
    plan = make_plan(job, len(couplings))
    run = functools.partial(batch_map, label="spectra", count=job.levels)
    shared = (plan.hamiltonian,)

    def lanczos(rows: Couplings, chunks: Chunks, steps: int, dtype: Hashable) -> tuple:
        return run(_lanczos, shared, (rows,), chunks, steps=steps, dtype=dtype)

    def carefully(rows: Couplings) -> tuple:
        return lanczos(rows, plan.careful_chunks, plan.careful_steps, rows.dtype)

    if plan.dense:
        levels, converged = run(_dense, shared, (couplings,), plan.chunks)
    else:
        quick = lanczos(couplings, plan.chunks, plan.steps, jnp.float32)
        levels, converged = redo_where(~quick[1], carefully, (couplings,), quick)
    return require(levels, converged, _UNCONVERGED, ConvergenceError)


def _dense(
    hamiltonian: Hamiltonian, couplings: Couplings, *, count: int
) -> tuple[Float[Array, "item level"], Bool[Array, " item"]]:
    def one(row: Float[Array, " term"]) -> Float[Array, " level"]:
        # JAX's `eigvalsh` finds the vectors too, which doubles its time.
        _, diagonal, coupling, _ = jax.lax.linalg.tridiagonal(hamiltonian.matrix(row))
        return jax.scipy.linalg.eigh_tridiagonal(
            diagonal, coupling, eigvals_only=True, select="i", select_range=(0, count - 1)
        )

    levels = each(one, couplings)
    return levels, jnp.isfinite(levels).all(axis=1)


def _lanczos(
    hamiltonian: Hamiltonian, couplings: Couplings, *, count: int, steps: int, dtype: DTypeLike
) -> tuple[Float[Array, "item level"], Bool[Array, " item"]]:
    found, converged = _search(hamiltonian, couplings, count, steps, dtype)
    return jnp.sort(found.values.T), converged


def _search(
    hamiltonian: Hamiltonian,
    couplings: Couplings,
    count: int,
    steps: int,
    dtype: DTypeLike,
    slots: int | None = None,
) -> tuple[Levels, Bool[Array, " item"]]:
    """With `slots`, a single problem's last level brings its partners, all down to rounding."""
    lanes = len(couplings)
    width = hamiltonian.width(couplings)
    residual = jnp.maximum(0 if slots else 1e-9, 30 * rounding() * (width + 4))
    found = lowest_levels(
        hamiltonian.operator(couplings),
        lambda attempt: hamiltonian.start(attempt, lanes),
        Schedule(steps, cycles=(4000 if dtype == jnp.float32 else 20_000) // steps, dtype=dtype),
        count=count,
        slots=slots or count,
        residual=residual,
        lift=1.5 * width + 1,
        degeneracy=degeneracy(width) if slots else None,
    )
    return found, (found.residual <= residual) & (found.size <= (slots or count))


@_solve.defjvp
def _solve_jvp(job: Job, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    plan = make_plan(job, 1)
    chunks = plan.chunks if plan.dense else plan.careful_chunks
    items = *primals, *tangents
    slopes = batch_map(_slopes, (plan.hamiltonian,), items, chunks, plan=plan)
    return _solve(job, *primals), slopes


def _slopes(
    hamiltonian: Hamiltonian, couplings: Couplings, change: Couplings, *, plan: Plan
) -> Float[Array, "item level"]:
    """Degenerate levels part ways, but their mean is smooth: each gets its derivatives."""

    def means(row: Float[Array, " term"]) -> Float[Array, " level"]:
        resolution = degeneracy(jax.lax.stop_gradient(hamiltonian.width(row[None])[0]))
        if plan.dense:
            levels = eigenbasis(hamiltonian.matrix(row), resolution).levels
        else:
            levels, _ = _eigenpairs(plan, hamiltonian, row[None], resolution)
        partners = close(levels, resolution)[: plan.job.levels]
        return partners @ levels / partners.sum(axis=1)

    return each_tangent(lambda row, change: jax.jvp(means, (row,), (change,))[1], couplings, change)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _eigenpairs(
    plan: Plan, hamiltonian: Hamiltonian, couplings: Float[Array, "1 term"], resolution: Array
) -> tuple[Float[Array, " slot"], Inexact[Array, "slot row tile"]]:
    """In rising order. Spare slots come last, with zero vectors."""
    found, converged = _search(
        hamiltonian, couplings, plan.job.levels, plan.careful_steps, couplings.dtype, plan.slots
    )
    levels = found.values[:, 0]
    levels = jnp.where(jnp.arange(plan.slots) < found.size, levels, levels.max() + 1)
    order = require(jnp.argsort(levels), converged, _UNCONVERGED)
    return levels[order], found.vectors[order]


@_eigenpairs.defjvp
@full_precision()
def _eigenpairs_jvp(plan: Plan, primals: tuple, tangents: tuple) -> tuple[tuple, tuple]:
    (hamiltonian, couplings, resolution), change = primals, tangents[1]
    levels, vectors = _eigenpairs(plan, *primals)
    operator = hamiltonian.operator(couplings)

    def follow(pair: tuple[Array, Array]) -> tuple[Array, Array]:
        level, vector = pair
        _, push = jax.jvp(lambda c: hamiltonian.apply(c, vector), (couplings,), (change,))
        return push, outside_tangent(operator, level, push, levels, vectors)

    pushes, outside = jax.lax.map(follow, (levels, vectors))
    overlaps = jnp.einsum("mrt,nrt->mn", vectors.conj(), pushes)
    inside = jnp.einsum("mrt,mn->nrt", vectors, rotation(levels, overlaps, resolution))
    return (levels, vectors), (jnp.diag(overlaps).real, inside + outside)
