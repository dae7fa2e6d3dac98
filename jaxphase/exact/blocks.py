"""A part of the Hamiltonian that acts alike on all entries of a row, in its own order of states.

A sparse product is fast only when each index that it reads moves a whole row of contiguous numbers.
"""

import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Inexact, Int

from jaxphase.exact.basis import Hops
from jaxphase.exact.number_operators import Occupations
from jaxphase.exact.sector import Named
from jaxphase.numerics.arrays import AnyArray
from jaxphase.numerics.lanczos import Vectors
from jaxphase.numerics.linear import take, unfused


class Block(eqx.Module):
    """The hopping on some bonds, and the potential on some sites."""

    hops: Hops
    occupations: Occupations
    spins: Occupations | None = None  # n↑ − n↓, if there is a field
    signs: Int[AnyArray, "row tile"] | None = None  # of putting this block's fermions first
    # The leading slots that hold no positive element, and how many of those each row leaves spare.
    plain: int = eqx.field(static=True, init=False)
    spare: Int[AnyArray, " row"] = eqx.field(init=False)

    def __post_init__(self) -> None:
        self.hops = self.hops.sorted()
        self.plain = int(np.sum(self.hops.elements.max(axis=1) <= 0))
        self.spare = (self.hops.elements[: self.plain] == 0).sum(axis=0).astype(np.int32)

    def enter(self, vectors: Vectors) -> Vectors:
        """From the arrangement in which vectors are kept into this block's."""
        return vectors

    def leave(self, vectors: Vectors) -> Vectors:
        return vectors

    def diagonal(self, terms: Named) -> Float[Array, "row lane"]:
        total = jnp.asarray(self.occupations.energies(terms.potential.T))
        if self.spins is not None and terms.field.shape[1]:
            total += self.spins.energies(terms.field.T / 2)
        if terms.walls.shape[1]:  # a bond holds just one particle exactly if that can hop
            for elements, bonds in zip(self.hops.elements, self.hops.bonds, strict=True):
                total += (elements != 0)[:, None] * take(terms.walls.T, bonds.astype(jnp.uint32))
        return total

    def hop(
        self,
        vectors: Vectors,
        hopping: Inexact[Array, "lane #bond"] | None,
        always: Bool[Array, ""] | None,
    ) -> Vectors:
        """With `always`, which is True, the sparse product is compiled apart from the rest."""
        rows = self._signed(self.enter(vectors))
        t = None if hopping is None else hopping.T.astype(rows.dtype)

        def product(rows: Vectors, t: Array | None) -> Vectors:
            if t is not None and len(t) > 1:
                return self._signed(self._gather_by_bond(rows, t))
            hopped = self._signed(self.gather(self.hops.targets, rows))
            return hopped if t is None else t * hopped

        if t is None or len(t) > 1 or not jnp.iscomplexobj(t):
            return self.leave(
                product(rows, t) if always is None else unfused(product, always, rows, t)
            )
        # One complex t goes on first, so that the gathers are real, which is far faster.
        both = jnp.vstack([jnp.hstack([v.real, v.imag]) for v in (t * rows, t.conj() * rows)])
        targets = self.hops.targets + jnp.uint32(len(rows)) * (self.hops.directions < 0)
        hopped = unfused(functools.partial(self.gather, targets), always, both)
        return self.leave(self._signed(jax.lax.complex(*jnp.hsplit(hopped, 2))))

    def gather(self, targets: Int[AnyArray, "slot row"], source: Array) -> Array:
        """Plain slots need no product, which saves a third. A spare one reads its own row."""
        hopped = self.spare[:, None].astype(source.dtype) * source[: len(self.spare)]
        for slot, (rows, elements) in enumerate(zip(targets, self.hops.elements, strict=True)):
            if slot < self.plain:
                hopped -= take(source, rows)
            else:
                hopped += elements[:, None].astype(source.dtype) * take(source, rows)
        return hopped

    def neighbours(self, source: Array) -> Array:
        """The product with every matrix element made 1."""
        pairs = zip(self.hops.targets, self.hops.elements, strict=True)
        terms = ((elements != 0)[:, None] * take(source, rows) for rows, elements in pairs)
        return sum(terms, 0 * source)

    def elements(
        self, hopping: Inexact[Array, "lane #bond"] | None, slot: int | slice = slice(None)
    ) -> Inexact[Array, "*slot row lane"]:
        """Those of the matrix. One table holds them all: zero, then ±t, then their conjugates."""
        _, signs, directions, bonds = (jnp.asarray(each[slot]) for each in self.hops)
        t = jnp.ones((1, 1)) if hopping is None else hopping.T
        entries = 1 + bonds.astype(jnp.int32) * (len(t) > 1)
        entries += len(t) * ((signs < 0) + 2 * (directions < 0))
        table = jnp.vstack([0 * t[:1], t, -t, t.conj(), -t.conj()])
        return take(table, jnp.where(signs == 0, 0, entries).astype(jnp.uint32))

    def _gather_by_bond(self, source: Vectors, t: Inexact[Array, "bond lane"]) -> Vectors:
        hopped = jnp.zeros_like(source)
        for slot, rows in enumerate(self.hops.targets):
            hopped += self.elements(t.T, slot) * take(source, rows)
        return hopped

    def _signed(self, rows: Vectors) -> Vectors:
        return rows if self.signs is None else self.signs.astype(rows.real.dtype) * rows


class TransposedBlock(Block):
    def enter(self, vectors: Vectors) -> Vectors:
        return vectors.T

    leave = enter


class PairedBlock(Block):
    """Vectors are kept with two of its rows in each of theirs."""

    def enter(self, vectors: Vectors) -> Vectors:
        return vectors.reshape(2 * len(vectors), -1)

    def leave(self, vectors: Vectors) -> Vectors:
        return vectors.reshape(len(vectors) // 2, -1)


class PermutedBlock(Block):
    entering: Int[AnyArray, "row tile"] = eqx.field(kw_only=True)
    leaving: Int[AnyArray, "row tile"] = eqx.field(kw_only=True)

    def enter(self, vectors: Vectors) -> Vectors:
        return take(vectors.ravel(), self.entering)

    def leave(self, vectors: Vectors) -> Vectors:
        return take(vectors.ravel(), self.leaving)
