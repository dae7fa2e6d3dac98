"""Energy eigenvalues of a batch, with implicit derivatives."""

import functools
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact

from jaxphase.exact.hamiltonian import Hamiltonian
from jaxphase.exact.layouts import build
from jaxphase.exact.plan import Job, Method, Plan, block_plan, make_plan
from jaxphase.exact.sector import Couplings, Problems, Sector
from jaxphase.exact.stopping_rule import degeneracy
from jaxphase.models import Lattice
from jaxphase.numerics.allocation import cores
from jaxphase.numerics.arrays import full_precision, is_traced, machine_eps
from jaxphase.numerics.batch import Chunks, batch_map, progress_bar
from jaxphase.numerics.checks import ConvergenceError, require, whole_number
from jaxphase.numerics.compiled_programs import make_room_for
from jaxphase.numerics.deflation import Eigenpairs, lowest_eigenpairs
from jaxphase.numerics.device import devices, memory_budget, on_cpu
from jaxphase.numerics.lanczos import Schedule
from jaxphase.numerics.mapping import batch_solver, each, each_tangent, redo_where
from jaxphase.numerics.perturbation import close, eigenbasis, eigenpair_tangents
from jaxphase.numerics.subspace_iteration import lowest_eigenvalues
from jaxphase.numerics.threads import serial_blas, workers

_UNCONVERGED = (
    "the spectrum did not converge: its eigenvalues are too many or too close for Lanczos. "
    "Use method='dense', or a smaller count"
)

Energies = Float[Array, "item eigenvalue"]


def spectrum(
    model: Lattice,
    potential: Float[ArrayLike, "*batch site"],
    count: int | None = None,
    *,
    method: Method = "auto",
) -> Float[Array, "*batch eigenvalue"]:
    """The lowest energy eigenvalues in each potential, by exact diagonalisation.

    Args:
        model: A `Spinless`, `Hubbard` or `XXZ` lattice.
        potential: The site energies ε, of shape `(*batch, sites)`, or one number for all sites.
        count: How many. The default is all of them.
        method: "dense", "lanczos", or "auto" for the faster one.

    Returns:
        Rising energies of shape `(*batch, count)`, right to 1e-9, with degenerate ones repeated.

    Raises:
        ValueError: If the shapes disagree, a value is not finite, or memory cannot hold the job.
        ConvergenceError: If the lowest eigenvalues are too many or too close for Lanczos.

    Examples:
        >>> import jaxphase as jp
        >>> print(jp.exact.spectrum(jp.Spinless(sites=6, particles=1), [0] * 6, count=4))
        [-2. -1. -1.  1.]
    """
    batch, sector, couplings, units = Problems.of(model, potential)
    energies = _solve(Job(sector, method, checked_count(count, sector)), couplings)
    return batch.restore(units[:, None] * energies + batch.offsets[:, None])


def checked_count(count: int | None, sector: Sector) -> int:
    count = sector.states if count is None else whole_number(count, "count", least=1)
    if count > sector.states:
        raise ValueError(f"count is {count}, but the model has only {sector.states} eigenvalues.")
    return count


@batch_solver(static=1)
def _solve(job: Job, couplings: Couplings) -> Energies:
    plan = make_plan(job, len(couplings))
    if plan.dense and on_cpu() and len(devices()) == 1 and not is_traced(couplings):
        return _on_host(plan, couplings)
    run = functools.partial(batch_map, label="spectra", count=job.eigenvalues)
    first = None
    if not plan.dense and (blocks := block_plan(job, len(couplings))):
        shared, (width, chunks) = (build(job.sector, False),), blocks
        first = run(_in_blocks, shared, (couplings,), chunks, width=width)
    return solve_by_plan(plan, run, _dense, _lanczos, couplings, first)


def solve_by_plan(
    plan: Plan,
    run: Callable[..., tuple],
    dense: Callable[..., tuple],
    lanczos: Callable[..., tuple],
    couplings: Couplings,
    first: tuple | None = None,
) -> Any:
    """`dense`, or else `lanczos` in float32 and then in full precision wherever that fails.

    Each gives a result and whether it converged. Another method's `first` try replaces the float32.
    """

    def iterate(rows: Couplings, chunks: Chunks, steps: int, dtype: Hashable) -> tuple:
        return run(lanczos, (plan.hamiltonian,), (rows,), chunks, steps=steps, dtype=dtype)

    def in_full_precision(rows: Couplings) -> tuple:
        return iterate(rows, plan.deflated_chunks, plan.deflated_steps, rows.dtype)

    if plan.dense:
        found, converged = run(dense, (plan.hamiltonian,), (couplings,), plan.chunks)
    else:
        first = first or iterate(couplings, plan.chunks, plan.steps, jnp.float32)
        found, converged = redo_where(~first[1], in_full_precision, (couplings,), first)
    return require(found, converged, _UNCONVERGED, ConvergenceError)


def _on_host(plan: Plan, couplings: Couplings) -> Any:
    """LAPACK's QR iteration is five times as fast as bisection. JAX has it only with vectors."""
    hamiltonian, count, step = plan.hamiltonian, plan.job.eigenvalues, plan.chunks.size
    threads = max(
        1, min(cores(), len(couplings), memory_budget() // (step * plan.chunks.item_bytes))
    )

    def solve(first: int) -> np.ndarray:  # NumPy lets other threads run only beside a stack
        rows = np.asarray(couplings).take(first + np.arange(step), axis=0, mode="clip")
        with jax.core.eval_context():
            matrices = np.asarray(_matrices(hamiltonian, rows))
        return np.linalg.eigvalsh(matrices[: len(couplings) - first].swapaxes(1, 2))[:, :count]

    make_room_for((_on_host, plan.job.sector, step))
    energies, blas = (
        [np.empty((0, count), couplings.dtype)],
        serial_blas() if threads > 1 else nullcontext(),
    )
    with progress_bar("spectra", len(couplings)) as bar, blas, workers(threads) as side_by_side:
        for part in side_by_side(solve, range(0, len(couplings), step)):
            energies.append(part)
            bar.update(len(part))
    return np.concatenate(energies)


@jax.jit
def _matrices(hamiltonian: Hamiltonian, couplings: Couplings) -> Inexact[Array, "item state state"]:
    return each(hamiltonian.matrix, couplings)


def _dense(
    hamiltonian: Hamiltonian, couplings: Couplings, *, count: int
) -> tuple[Energies, Bool[Array, " item"]]:
    def one(row: Float[Array, " term"]) -> Float[Array, " eigenvalue"]:
        # JAX's `eigvalsh` finds the vectors too, which doubles its time.
        _, diagonal, coupling, _ = jax.lax.linalg.tridiagonal(hamiltonian.matrix(row))
        return jax.scipy.linalg.eigh_tridiagonal(
            diagonal, coupling, eigvals_only=True, select="i", select_range=(0, count - 1)
        )

    energies = each(one, couplings)
    return energies, jnp.isfinite(energies).all(axis=1)


def _in_blocks(
    hamiltonian: Hamiltonian, couplings: Couplings, *, count: int, width: int
) -> tuple[Energies, Bool[Array, " item"]]:
    top = hamiltonian.extremes(couplings)[1] + hamiltonian.bandwidth / 2
    start = jax.vmap(hamiltonian.start, out_axes=1)(1 + jnp.arange(width * len(couplings)) % width)[
        ..., 0
    ]
    tolerance = jnp.maximum(2e-10, 30 * machine_eps() * hamiltonian.width(couplings))
    operator = hamiltonian.operator(jnp.repeat(couplings, width, axis=0))
    return lowest_eigenvalues(operator, start, top, count, tolerance)


def _lanczos(
    hamiltonian: Hamiltonian, couplings: Couplings, *, count: int, steps: int, dtype: DTypeLike
) -> tuple[Energies, Bool[Array, " item"]]:
    found, converged = search(hamiltonian, couplings, count, steps, dtype, 1e-9)
    return jnp.sort(found.values.T), converged


def search(
    hamiltonian: Hamiltonian,
    couplings: Couplings,
    count: int,
    steps: int,
    dtype: Any,
    residual: ArrayLike,
    slots: int | None = None,
) -> tuple[Eigenpairs, Bool[Array, " item"]]:
    """With `slots`, the last eigenvalue of one problem brings its degenerate partners."""
    lanes = len(couplings)
    width = hamiltonian.width(couplings)
    residual = jnp.maximum(residual, 30 * machine_eps() * (width + 4))
    found = lowest_eigenpairs(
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
    chunks = plan.chunks if plan.dense else plan.deflated_chunks
    items = *primals, *tangents
    changes = batch_map(_tangents, (plan.hamiltonian,), items, chunks, plan=plan)
    return _solve(job, *primals), changes


def _tangents(
    hamiltonian: Hamiltonian, couplings: Couplings, change: Couplings, *, plan: Plan
) -> Energies:
    """Degenerate eigenvalues split, but their mean is smooth: each gets its derivatives."""

    def means(row: Float[Array, " term"]) -> Float[Array, " eigenvalue"]:
        resolution = degeneracy(jax.lax.stop_gradient(hamiltonian.width(row[None])[0]))
        if plan.dense:
            energies = eigenbasis(hamiltonian.matrix(row), resolution).eigenvalues
        else:
            energies, _ = _eigenpairs(plan, hamiltonian, row[None], resolution)
        partners = close(energies, resolution)[: plan.job.eigenvalues]
        return partners @ energies / partners.sum(axis=1)

    return each_tangent(lambda row, change: jax.jvp(means, (row,), (change,))[1], couplings, change)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _eigenpairs(
    plan: Plan, hamiltonian: Hamiltonian, couplings: Float[Array, "1 term"], resolution: Array
) -> tuple[Float[Array, " slot"], Inexact[Array, "slot row tile"]]:
    """In rising order. Spare slots come last, with zero vectors."""
    count, steps = plan.job.eigenvalues, plan.deflated_steps
    found, converged = search(hamiltonian, couplings, count, steps, couplings.dtype, 0, plan.slots)
    energies = found.values[:, 0]
    energies = jnp.where(jnp.arange(plan.slots) < found.size, energies, energies.max() + 1)
    order = require(jnp.argsort(energies), converged, _UNCONVERGED)
    return energies[order], found.vectors[order]


@_eigenpairs.defjvp
@full_precision()
def _eigenpairs_jvp(plan: Plan, primals: tuple, tangents: tuple) -> tuple[tuple, tuple]:
    (hamiltonian, couplings, resolution), pairs = primals, _eigenpairs(plan, *primals)
    operator, change = hamiltonian.operator, tangents[1]
    return pairs, eigenpair_tangents(operator, couplings, change, *pairs, resolution)
