"""The many-body Hamiltonian as a matrix-free operator: a sum of `blocks` from `layouts`."""

import functools
from collections.abc import Callable
from operator import add

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Inexact, Int

from jaxphase.exact.blocks import Block
from jaxphase.exact.sector import Couplings, Named
from jaxphase.numerics.arrays import AnyArray
from jaxphase.numerics.lanczos import Lanes, Operator, Vectors


class Hamiltonian(eqx.Module):
    """One block and a column for each problem, or several blocks and one problem: see `layouts`."""

    blocks: tuple[Block, ...]
    pairs: Int[AnyArray, "row tile"]  # Σ nᵢnⱼ or Σ nᵢ↑nᵢ↓, which V or U multiplies
    physical: Bool[AnyArray, "row tile"]  # False where a row is padded; vectors vanish there
    noise: Float[AnyArray, "row tile"]
    colours: Int[AnyArray, " site"]  # the sublattice of each site
    bandwidth: Float[AnyArray, ""]  # of the hopping term's spectrum, where |t| ≤ 1
    frustration: int = eqx.field(static=True)
    widths: tuple[int, ...] = eqx.field(static=True)

    @property
    def is_complex(self) -> bool:
        return self.widths[-1] > 0

    @property
    def sites(self) -> int:
        return self.blocks[0].occupations.sites

    @property
    def dtype(self) -> jnp.dtype:
        return jnp.result_type(complex if self.is_complex else float)

    @property
    def most_hops(self) -> int:
        """A bound on the norm of the hopping term."""
        return sum(len(block.hops.targets) for block in self.blocks)

    def diagonal(self, couplings: Couplings) -> Float[Array, "row column"]:
        terms = Named.of(couplings, self.widths)
        return self._on_states(terms, terms.interaction[:, 0] * self.pairs)

    def _on_states(self, terms: Named, total: Array) -> Float[Array, "row column"]:
        for block in self.blocks:
            total += block.leave(jnp.broadcast_to(block.diagonal(terms), block.enter(total).shape))
        return total

    def sublattice(self) -> Bool[Array, "row tile"] | None:
        """The states with an even number of particles on one sublattice, if every hop flips it."""
        if self.frustration:
            return None
        terms = Named(jnp.float32(self.colours[None]), *[jnp.zeros((1, 0))] * 5)
        return self._on_states(terms, jnp.zeros(self.pairs.shape, jnp.float32)).astype(int) & 1 == 0

    def likely_signs(self, couplings: Couplings) -> Float[Array, "row column"] | int:
        """Of the ground state. With negative hopping they alternate, by Marshall's rule."""
        hopping, even = Named.of(couplings, self.widths).hopping, self.sublattice()
        if hopping is None or even is None:
            return 1
        return jnp.where(even | (hopping.real.sum(axis=1) >= 0), 1, -1)

    def hop(self, couplings: Couplings, vectors: Vectors) -> Vectors:
        hopping = Named.of(couplings, self.widths).hopping
        always = self.physical[0, 0] if len(self.blocks) > 1 or self.is_complex else None
        return functools.reduce(add, (block.hop(vectors, hopping, always) for block in self.blocks))

    def apply(self, couplings: Couplings, vectors: Vectors) -> Vectors:
        return self.diagonal(couplings) * vectors + self.hop(couplings, vectors)

    def matrix(self, couplings: Float[Array, " term"]) -> Inexact[Array, "state state"]:
        """The dense matrix, in a layout that is not cut."""
        (whole,), rows = self.blocks, jnp.arange(len(self.physical))
        hopping = Named.of(couplings[None], self.widths).hopping
        elements = jnp.vstack([self.diagonal(couplings[None]).T, whole.elements(hopping)[..., 0]])
        columns = jnp.vstack([rows, whole.hops.targets])
        return jnp.zeros((len(rows),) * 2, self.dtype).at[rows, columns].add(elements)

    def operator(self, couplings: Couplings) -> Operator:
        diagonal = self.diagonal(couplings)

        def shifted(shift: Lanes, dtype: DTypeLike) -> Callable[[Vectors], Vectors]:
            rounded = (diagonal - shift).astype(dtype)
            return lambda vectors: rounded * vectors + self.hop(couplings, vectors)

        return Operator(shifted, len(couplings))

    def extremes(self, couplings: Couplings) -> tuple[Lanes, Lanes]:
        """The least and the greatest element of the diagonal."""
        diagonal = self.diagonal(couplings)
        filled = jnp.where(self.physical, diagonal, diagonal[0, : len(couplings)])
        by_lane = filled.reshape(-1, len(couplings))
        return by_lane.min(axis=0), by_lane.max(axis=0)

    def width(self, couplings: Couplings) -> Lanes:
        """The width of the spectrum to within about √2, whatever the layout or the method.

        Tolerances follow it, so it is never zero, nor small beside a constant that rounding feels.
        """
        least, greatest = self.extremes(couplings)
        floor = jnp.maximum(1, 1e-3 * jnp.abs(least))
        return jnp.maximum(jnp.hypot(greatest - least, self.bandwidth), floor)

    def counts(self, weights: Float[Array, "row column"], lanes: int) -> Float[Array, "lane term"]:
        """Σ weight · (n₁, …, n_L, pairs) over the states: the transpose of `diagonal`."""

        def on_sites(block: Block) -> Float[Array, "lane site"]:
            rows = block.enter(weights)
            return block.occupations.densities(rows.reshape(len(rows), -1, lanes).sum(axis=1))

        density = functools.reduce(add, map(on_sites, self.blocks))
        pairs = (self.pairs * weights).sum(axis=0).reshape(-1, lanes).sum(axis=0)
        return jnp.column_stack([density, pairs])

    def expectations(
        self, couplings: Couplings, vectors: Vectors, every: bool
    ) -> Float[Array, "lane term"]:
        """⟨∂H/∂coupling⟩. Those beyond the `counts` are left at 0, unless `every` is wanted."""
        counts = self.counts((vectors.conj() * vectors).real, len(couplings))
        first, rest = jnp.split(couplings, [counts.shape[1]], axis=1)

        def energy(rest: Array) -> Array:
            return (vectors.conj() * self.apply(jnp.hstack([first, rest]), vectors)).real.sum()

        return jnp.hstack([counts, jax.grad(energy)(rest) if every and rest.size else 0 * rest])

    def start(self, attempt: int | Int[Array, ""], lanes: int = 1) -> Vectors:
        """Random vectors. The first is mostly positive, as ground states tend to be."""
        vector = self.physical * (jnp.roll(self.noise, attempt) + 2 * (attempt == 0))
        rows, tile = vector.shape
        return jnp.broadcast_to(vector, (rows, tile * lanes)).astype(self.dtype)

    def probe(self, lanes: int) -> Vectors:
        """Random vectors with standard normal parts, independent of the first `start`."""
        return self.start(1, lanes) + (1j * self.start(2, lanes) if self.is_complex else 0)
