"""Eigenstates of a batch, with implicit derivatives."""

import functools
import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, Int

from jaxphase.exact import entanglement
from jaxphase.exact.basis import configurations
from jaxphase.exact.eigensolvers import by_lane
from jaxphase.exact.hamiltonian import Hamiltonian
from jaxphase.exact.layouts import places
from jaxphase.exact.plan import Job, Method, Plan, describe, make_plan
from jaxphase.exact.sector import Couplings, Problems
from jaxphase.exact.spectra import checked_count, search, solve_by_plan
from jaxphase.exact.stopping_rule import degeneracy
from jaxphase.models import Lattice
from jaxphase.models.results import Summarised
from jaxphase.numerics.arrays import concrete_on_host, to_device, xp
from jaxphase.numerics.batch import batch_map
from jaxphase.numerics.device import require_memory
from jaxphase.numerics.mapping import batch_solver, each, each_tangent
from jaxphase.numerics.perturbation import close, eigenpair_tangents

_RESIDUAL = 1e-11  # of a Lanczos vector. Its error is that over the distance to the next level.


class Eigenstates(Summarised):
    """The lowest eigenstates of a lattice. Degenerate ones are some orthonormal set.

    Attributes:
        energy: Rising, of shape `(*batch, count)`.
        density: ⟨nᵢ⟩, summed over spin, of shape `(*batch, count, sites)`.
        amplitudes: On the basis states of `occupations`, of shape `(*batch, count, states)`. The
            largest one of each eigenstate is positive.
        species: The particle number, or (N↑, N↓).
        fermions: False for spins.
    """

    energy: Float[Array, "*batch count"]
    density: Float[Array, "*batch count site"]
    amplitudes: Inexact[Array, "*batch count state"]
    species: tuple[int, ...] = eqx.field(static=True)
    fermions: bool = eqx.field(static=True)

    @property
    def occupations(self) -> Int[np.ndarray, "state *spin site"]:
        """The basis, as 0 or 1 of shape `(states, sites)`, or `(states, 2, sites)` for ↑ and ↓.

        The states rise in Σ nᵢ 2ⁱ, for `Hubbard` first in that of ↑ and then in that of ↓. A state
        is c†ᵢ c†ⱼ … |0⟩ with i < j < …, and with all ↑ to the left of all ↓. For `XXZ`, 1 is up.
        """
        tables = [configurations(self.density.shape[-1], n).astype(np.int8) for n in self.species]
        if len(tables) == 1:
            return tables[0]
        both = np.stack(np.broadcast_arrays(tables[0][:, None], tables[1]), axis=2)
        return both.reshape(-1, *both.shape[2:])

    def entanglement(self, sites: Iterable[int]) -> Float[Array, "*batch count"]:
        """The von Neumann entropy of some sites, in nats.

        Args:
            sites: Their numbers, in any order, or a mask. They need not be neighbours.

        Returns:
            −Tr ρ ln ρ of their reduced density matrix, of shape `(*batch, count)`.

        Raises:
            ValueError: If a site repeats or is missing.
        """
        count = self.density.shape[-1]
        chosen = np.array(list(sites) if np.iterable(sites) else sites)
        if chosen.dtype == bool and chosen.shape == (count,):
            chosen = np.flatnonzero(chosen)
        if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
            raise TypeError(
                f"sites must list site numbers, as in range({count // 2}): got {sites!r}"
            )
        inside = np.isin(np.arange(count), chosen)
        if inside.sum() < len(chosen):
            raise ValueError(
                f"sites must be different numbers from 0 to {count - 1}: got {chosen.tolist()}"
            )
        amplitudes = concrete_on_host(self.amplitudes)
        return to_device(entanglement.entropy(amplitudes, inside, self.species, self.fermions))


def eigenstates(
    model: Lattice,
    potential: Float[ArrayLike, "*batch site"],
    count: int | None = None,
    *,
    method: Method = "auto",
) -> Eigenstates:
    """The lowest eigenstates in each potential, by exact diagonalisation.

    Args:
        model: A `Spinless`, `Hubbard` or `XXZ` lattice.
        potential: The site energies ε, of shape `(*batch, sites)`, or one number for all sites.
        count: How many. The default is all of them.
        method: "dense", "lanczos", or "auto" for the faster one.

    Returns:
        Their energies, densities and amplitudes, and from those their entanglement.

    Raises:
        ValueError: If the shapes disagree, a value is not finite, or memory cannot hold the job.
        ConvergenceError: If the lowest eigenvalues are too many or too close for Lanczos.

    Examples:
        >>> import jaxphase as jp
        >>> singlet = jp.exact.eigenstates(jp.XXZ(2, up=1, boundary="open"), 0.0, count=1)
        >>> print(singlet.energy, singlet.amplitudes.round(4), np.exp(singlet.entanglement([0])))
        [-0.75] [[ 0.7071 -0.7071]] [2.]
    """
    batch, sector, couplings, units = Problems.of(model, potential)
    count, items = checked_count(count, sector), len(couplings)
    size = 32 * (1 + sector.is_complex) * items * count * sector.states
    advice = "Ask for fewer states, or split the batch."
    require_memory(size, f"for {items:,} × {count:,} eigenstates, {describe(sector)}", advice)
    plan = make_plan(Job(sector, method, count), items)
    found = _solve(plan, couplings)
    flat = found.vectors.reshape(items, count, math.prod(found.vectors.shape[2:]))
    amplitudes = _in_phase(flat[..., places(sector, True)] if plan.cut else flat)
    energies = units[:, None] * found.energies + batch.offsets[:, None]
    whole = Eigenstates(energies, found.densities, amplitudes, sector.species, sector.fermions)
    return batch.restore(whole)


def _in_phase(amplitudes: Inexact[Array, "item count state"]) -> Array:
    """Symmetry makes several amplitudes equally large, so the first of those is taken."""
    sizes = xp.abs(amplitudes)
    first = (sizes > (1 - 1e-4) * sizes.max(axis=-1, keepdims=True)).argmax(axis=-1)
    largest = xp.take_along_axis(amplitudes, first[..., None], axis=-1)
    return amplitudes * (abs(largest) / largest)


class _Found(NamedTuple):
    energies: Float[Array, "item count"]
    densities: Float[Array, "item count site"]
    vectors: Inexact[Array, "item count row tile"]


@batch_solver(static=1)
def _solve(plan: Plan, couplings: Couplings) -> _Found:
    run = functools.partial(batch_map, label="eigenstates", count=plan.job.eigenvalues)
    return solve_by_plan(plan, run, _dense, _lanczos, couplings)


def _dense(
    hamiltonian: Hamiltonian, couplings: Couplings, *, count: int
) -> tuple[_Found, Bool[Array, " item"]]:
    def one(row: Float[Array, " term"]) -> _Found:
        energies, vectors = jnp.linalg.eigh(hamiltonian.matrix(row), symmetrize_input=False)
        vectors = vectors.T[:count, :, None]
        return _Found(energies[:count], _densities(hamiltonian, vectors), vectors)

    found = each(one, couplings)
    return found, jnp.isfinite(found.energies).all(axis=1)


def _lanczos(
    hamiltonian: Hamiltonian, couplings: Couplings, *, count: int, steps: int, dtype: Hashable
) -> tuple[_Found, Bool[Array, " item"]]:
    pairs, converged = search(hamiltonian, couplings, count, steps, dtype, _RESIDUAL)
    vectors = jax.vmap(functools.partial(by_lane, hamiltonian), out_axes=1)(pairs.vectors)
    vectors = jax.vmap(lambda own, order: own[order])(vectors, jnp.argsort(pairs.values.T))
    densities = jax.vmap(functools.partial(_densities, hamiltonian))(vectors)
    return _Found(jnp.sort(pairs.values.T), densities, vectors), converged


def _densities(
    hamiltonian: Hamiltonian, vectors: Inexact[Array, "count row tile"]
) -> Float[Array, "count site"]:
    return jax.vmap(lambda v: hamiltonian.counts((v.conj() * v).real, 1)[0, :-1])(vectors)


@_solve.defjvp
def _solve_jvp(plan: Plan, primals: tuple[Array], tangents: tuple[Array]) -> tuple[_Found, _Found]:
    found, chunks = _solve(plan, *primals), plan.chunks if plan.dense else plan.deflated_chunks
    return found, batch_map(_tangents, (plan.hamiltonian,), (*primals, found, *tangents), chunks)


def _tangents(hamiltonian: Hamiltonian, *items: Array | _Found) -> _Found:
    def one(row: Array, found: _Found, change: Array) -> _Found:
        resolution = degeneracy(jax.lax.stop_gradient(hamiltonian.width(row[None])[0]))
        partners = close(found.energies, resolution)
        pairs, distinct = (found.energies, found.vectors), partners.sum() == len(partners)
        energies, vectors = eigenpair_tangents(
            hamiltonian.operator, row[None], change[None], *pairs, resolution, distinct
        )
        densities = functools.partial(_densities, hamiltonian)
        moved = jax.jvp(densities, (found.vectors,), (vectors,))[1]
        return _Found(partners @ energies / partners.sum(axis=1), moved, vectors)

    return each_tangent(one, *items)
