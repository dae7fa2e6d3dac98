"""Exact canonical states of a batch: the method for each temperature, and derivatives."""

import functools
from typing import Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxphase.exact import boltzmann, ground
from jaxphase.exact.boltzmann import Sums, thermodynamics
from jaxphase.exact.eigensolvers import lowest_multiplet
from jaxphase.exact.hamiltonian import Hamiltonian
from jaxphase.exact.layouts import build
from jaxphase.exact.plan import Job, dense_bytes, describe, make_plan
from jaxphase.exact.sector import Couplings, Problems, Sector
from jaxphase.models import Lattice, ThermalState, temperature_grid
from jaxphase.numerics.allocation import cores
from jaxphase.numerics.arrays import is_traced, no_tangent, xp
from jaxphase.numerics.batch import Chunks, batch_map
from jaxphase.numerics.checks import ConvergenceError, require
from jaxphase.numerics.device import memory_budget, on_cpu
from jaxphase.numerics.mapping import batch_solver, each, each_tangent, redo_where

Grids = Float[Array, "item temperature"]
Flags = Bool[Array, "item temperature"]

_DENSE_UP_TO = 300  # states
_MOST_STATES = 200_000
_TOO_COLD = (
    "a temperature is too low for the Chebyshev series, yet too near the gap to give the ground "
    "state. Raise it, set it to 0, or use method='dense'"
)


def thermal_state(
    model: Lattice,
    potential: Float[ArrayLike, "*batch site"],
    temperature: Float[ArrayLike, "*grid"],
    *,
    method: Literal["auto", "dense", "chebyshev"] = "auto",
) -> ThermalState:
    """The canonical ensemble in each potential, from the exact trace of exp(−H/T).

    All temperatures share one solve. The results can be differentiated in ε, T and every coupling.

    Args:
        model: A `Spinless`, `Hubbard` or `XXZ` lattice.
        potential: The site energies ε, of shape `(*batch, sites)`, or one number for all sites.
        temperature: T ≥ 0, of shape `(*grid)`. Every potential is solved at every temperature.
        method: "dense", "chebyshev", or "auto" for the faster one.

    Returns:
        F, E, S and C of shape `(*batch, *grid)`, and `density`, `(*batch, *grid, sites)`, to 1e-8.

    Raises:
        ValueError: If the shapes disagree, T is negative, or there are over 200,000 basis states.
        ConvergenceError: If T is too low for the series, and the lattice too large for "dense".

    Examples:
        >>> import jaxphase as jp
        >>> warm = jp.exact.thermal_state(jp.Spinless(4, 2, V=1.0), [0, 0, 0, 0], [0, 1e6])
        >>> print(jax.numpy.exp(warm.entropy))
        [2. 6.]
    """
    batch, sector, couplings, units = Problems.of(model, potential)
    grid = temperature_grid(temperature)
    grids = grid.ravel() / units[:, None]
    state, _ = _solve(sector, _is_dense(sector, method), couplings, grids)
    free, energy = (units[:, None] * total for total in (state.free_energy, state.energy))
    state = ThermalState(free, energy, state.entropy, state.heat_capacity, state.density[..., :-1])
    rows = jax.tree.map(lambda leaf: leaf.reshape(grids.size, *leaf.shape[2:]), state)
    return batch.thermal_state(rows, grid)


def _is_dense(sector: Sector, method: str) -> bool:
    if method not in ("auto", "dense", "chebyshev"):
        raise ValueError(f"method must be 'auto', 'dense' or 'chebyshev': got {method!r}")
    if sector.states > _MOST_STATES:
        raise ValueError(
            f"{describe(sector)} is too large: a thermal state's time grows as their square, and "
            f"the limit is {_MOST_STATES:,}. Use fewer sites."
        )
    return method == "dense" or (method == "auto" and sector.states <= _DENSE_UP_TO)


@batch_solver(static=2)
def _solve(
    sector: Sector, dense: bool, couplings: Couplings, grids: Grids
) -> tuple[ThermalState, Flags]:
    """The states, and which of them were taken to be the ground state."""
    if dense:
        sums, frozen = _diagonalise(sector, couplings, grids)[0], xp.zeros(grids.shape, bool)
    else:
        sums, frozen = _expand(sector, couplings, grids)
    finite = xp.isfinite(sums.powers).all(axis=(1, 2))
    sums = require(sums, finite, "the diagonalisation failed", ConvergenceError)
    return thermodynamics(sums, grids), frozen


def _diagonalise(
    sector: Sector, couplings: Couplings, grids: Grids
) -> tuple[Sums, Bool[Array, " item"]]:
    plan = make_plan(Job(sector, "dense"), len(couplings))
    items = couplings, grids
    sums = batch_map(_dense_sums, (plan.hamiltonian,), items, plan.chunks, label="thermal states")
    return sums, xp.ones(len(couplings), bool)


def _dense_sums(hamiltonian: Hamiltonian, couplings: Couplings, grids: Grids) -> Sums:
    return each(functools.partial(boltzmann.by_diagonalising, hamiltonian), couplings, grids)


def _expand(sector: Sector, couplings: Couplings, grids: Grids) -> tuple[Sums, Flags]:
    """The ground state where it is cold, a series elsewhere, and `eigh` if neither will do."""
    count, length = grids.shape
    cold, frozen = _freeze(sector, couplings, grids)
    # A few large problems are shared out, so that no core idles.
    columns = _columns(sector, parts=cores() if on_cpu() and count < 4 * cores() else 1)
    parts = len(columns)
    items = [xp.repeat(rows, parts, axis=0) for rows in (couplings, grids, ~frozen)]
    items.append(xp.tile(columns, (count, 1, 1)))
    shared, chunks = (build(sector, False),), _series_chunks(sector, length)
    shares, enough = batch_map(_series_sums, shared, tuple(items), chunks, label="thermal states")
    shares = jax.tree.map(lambda leaf: leaf.reshape(count, parts, *leaf.shape[1:]), shares)
    warm = Sums(shares.reference[:, 0], shares.powers.sum(axis=1), shares.counts.sum(axis=1))
    sums, enough = boltzmann.select(frozen, cold, warm), enough[::parts]
    # A traced branch holds its memory whether or not it is taken.
    if dense_bytes(sector) <= min(memory_budget(), 2**30 if is_traced(enough) else np.inf):
        again = functools.partial(_diagonalise, sector)
        sums, enough = redo_where(~enough, again, (couplings, grids), (sums, enough))
    return require(sums, enough, _TOO_COLD, ConvergenceError), frozen


def _columns(sector: Sector, parts: int = 1) -> Int[np.ndarray, "part block column"]:
    """The basis states in blocks. Numbers past the last state are padding."""
    width = _block_width(sector)
    blocks = -(-sector.states // width)
    parts = min(parts, blocks)
    return np.arange(-(-blocks // parts) * parts * width).reshape(parts, -1, width)


def _block_width(sector: Sector) -> int:
    return 32 if on_cpu() else min(sector.states, 2**24 // sector.states)


def _series_chunks(sector: Sector, temperatures: int) -> Chunks:
    return Chunks(1, 1000 * sector.states * _block_width(sector) + 10**5 * temperatures)


def _series_sums(hamiltonian: Hamiltonian, *items: Array) -> tuple[Sums, Bool[Array, " item"]]:
    return each(functools.partial(boltzmann.by_chebyshev, hamiltonian), *items)


def _freeze(sector: Sector, couplings: Couplings, grids: Grids) -> tuple[Sums, Flags]:
    """The ground multiplet's sums, and where they are the answer. Warm problems are skipped."""
    plan, count = make_plan(Job(sector, "lanczos"), 1), len(couplings)

    def solve(*items: Array) -> tuple[Sums, Flags]:
        options = {"steps": plan.deflated_steps, "slots": plan.slots}
        shared, chunks = (plan.hamiltonian,), plan.deflated_chunks
        return batch_map(_ground_sums, shared, items, chunks, label="ground states", **options)

    sites = sector.sites
    width = (
        abs(couplings).sum(axis=1) + sector.most_hops * (abs(couplings[:, sites]) + 4) + 4 * sites
    )
    blank = Sums(*(xp.zeros((count, 1, *shape)) for shape in [(), (3,), (sites + 1,)]))
    nothing = blank, xp.zeros(grids.shape, bool)
    return redo_where(grids.min(axis=1) < width / 3000, solve, (couplings, grids), nothing)


def _ground_sums(
    hamiltonian: Hamiltonian, couplings: Couplings, grids: Grids, *, steps: int, slots: int
) -> tuple[Sums, Flags]:
    found, converged = lowest_multiplet(hamiltonian, couplings, steps, slots)
    mixture = (found.vectors.conj() * found.vectors).real.sum(axis=0) / found.size
    sums = boltzmann.frozen(found.values[0, 0], found.size, hamiltonian.counts(mixture, 1)[0])
    # Even with every other state at the gap, the heat capacity is then below 1e-9.
    frozen = converged & (grids * (28 + np.log(mixture.size)) < found.gap)
    return jax.tree.map(lambda leaf: leaf[None], sums), frozen


@functools.partial(_solve.defjvp, symbolic_zeros=True)
def _solve_jvp(sector: Sector, dense: bool, primals: tuple, tangents: tuple) -> tuple:
    state, frozen = _solve(sector, dense, *primals)
    change, warming = (None if isinstance(t, SymbolicZero) else t for t in tangents)
    count, length = frozen.shape
    plan = make_plan(Job(sector, "dense"), count) if dense else None
    chunks = plan.chunks if plan else _series_chunks(sector, length)
    shared, items = (build(sector, False),), (primals, (change, warming), frozen)
    tangent = batch_map(_tangents, shared, items, chunks, sector=sector, dense=dense)
    if sum(sector.widths) == state.density.shape[2] or change is None:
        # dF = ⟨dH⟩ − S dT needs no second solve.
        slope = 0 if change is None else (state.density * change[:, None]).sum(axis=2)
        slope -= 0 if warming is None else state.entropy * warming
        tangent = eqx.tree_at(lambda state: state.free_energy, tangent, slope)
    return (state, frozen), (tangent, no_tangent(frozen))


def _tangents(hamiltonian: Hamiltonian, *items: tuple, sector: Sector, dense: bool) -> ThermalState:
    def expanded(couplings: Array, temperatures: Array, frozen: Array) -> Sums:
        def ground_sums() -> Sums:
            solution = ground.solve(Job(sector, "auto"), None, couplings[None])
            counts = solution.observed.expectations[0, : sector.sites + 1]
            return boltzmann.frozen(solution.energy[0], 1, counts)

        blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(ground_sums))
        cold = jax.lax.cond(frozen.any(), ground_sums, lambda: blank)
        warm, enough = boltzmann.by_chebyshev(
            hamiltonian, couplings, temperatures, ~frozen, _columns(sector)[0], True
        )
        return boltzmann.select(frozen, cold, require(warm, enough, _TOO_COLD))

    def one(primals: tuple, tangents: tuple, frozen: Array) -> ThermalState:
        def state(*moving: Array | None) -> ThermalState:
            couplings, temperatures = eqx.combine(moving, primals)
            if dense:
                moved = tangents[0] is not None
                sums = boltzmann.by_diagonalising(hamiltonian, couplings, temperatures, moved)
            else:
                sums = expanded(couplings, temperatures, frozen)
            return thermodynamics(sums, temperatures)

        moving = tuple(None if t is None else p for p, t in zip(primals, tangents, strict=True))
        return jax.jvp(state, moving, tangents)[1]

    return each_tangent(one, *items)
