"""The many-body Hamiltonian as a matrix-free operator.

A sparse product is fast only when each index that it reads moves a whole row of contiguous
numbers. Many small problems make rows out of the batch. One large problem is cut into two arcs
that share their end sites: hops within an arc leave the other sites alone, so `TILE` of their
configurations make a row. Each arc has its own order of the states, and costs one permutation.
"""

import math
from collections.abc import Callable
from functools import lru_cache, reduce
from operator import add
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from jaxphase.exact.basis import configurations, hops
from jaxphase.numerics.checks import AnyArray
from jaxphase.numerics.lanczos import Lanes, Operator, Vectors

TILE = 32  # XLA's CPU backend unrolls shorter rows instead of vectorising them


class Arc(NamedTuple):
    """The terms of H on a run of bonds. They act alike on every entry of a row."""

    targets: Int[AnyArray, "slot row"]
    elements: Int[AnyArray, "slot row"]
    counts: Int[AnyArray, "row term"]  # the occupation of each site, then Σ nᵢnᵢ₊₁
    enter: Int[AnyArray, "row tile"] | None = None  # from the first arc's order into this one's
    leave: Int[AnyArray, "row tile"] | None = None  # and back

    def hop(self, rows: Float[Array, "row entry"]) -> Float[Array, "row entry"]:
        hopped = jnp.zeros_like(rows)
        for targets, elements in zip(self.targets, self.elements, strict=True):
            hopped += elements[:, None].astype(rows.dtype) * _take(rows, targets)
        return hopped


class Hamiltonian(eqx.Module):
    """Hopping, plus a diagonal that is linear in the couplings (ε₁, …, ε_L, V).

    Whole, it has one arc and a column for each lane. Cut, it has two arcs and one lane.
    """

    arcs: tuple[Arc, ...]
    physical: Bool[AnyArray, "row tile"]  # False where a row is padded; vectors vanish there
    noise: Float[AnyArray, "row tile"]

    @property
    def most_hops(self) -> int:
        """A bound on the norm of the hopping term."""
        return sum(len(arc.targets) for arc in self.arcs)

    def diagonal(self, couplings: Float[Array, "lane term"]) -> Vectors:
        shape = self._shape(len(couplings))
        on_rows = (arc.counts.astype(couplings.dtype) @ couplings.T for arc in self.arcs)
        spread = (jnp.broadcast_to(energies, shape) for energies in on_rows)
        return reduce(add, map(_permute, spread, (arc.leave for arc in self.arcs)))

    def expectations(self, probabilities: Vectors, lanes: int) -> Float[Array, "lane term"]:
        """⟨n₁⟩, …, ⟨n_L⟩ and ⟨Σ nᵢnᵢ₊₁⟩: the transpose of `diagonal`."""
        columns = (
            _permute(probabilities, arc.enter).T @ arc.counts.astype(probabilities.dtype)
            for arc in self.arcs
        )
        total = reduce(add, columns)
        return total.reshape(-1, lanes, total.shape[1]).sum(axis=0)

    def hop(self, vectors: Vectors) -> Vectors:
        if len(self.arcs) == 1:
            return self.arcs[0].hop(vectors)

        def along(arc: Arc) -> Vectors:
            # XLA would fuse the permutations into the hops, and so read single numbers instead
            # of rows. A branch that is always taken stops that, where a barrier does not.
            always, entered = self.physical[0, 0], _permute(vectors, arc.enter)
            return _permute(jax.lax.cond(always, arc.hop, jnp.zeros_like, entered), arc.leave)

        return reduce(add, map(along, self.arcs))

    def operator(self, couplings: Float[Array, "lane term"]) -> Operator:
        diagonal = self.diagonal(couplings)

        def shifted(shift: Lanes, dtype: DTypeLike) -> Callable[[Vectors], Vectors]:
            rounded = (diagonal - shift).astype(dtype)
            return lambda vectors: rounded * vectors + self.hop(vectors)

        return Operator(shifted, len(couplings))

    def start(self, attempt: int | Int[Array, ""], lanes: int = 1) -> Vectors:
        """Random vectors. The first is mostly positive, as ground states tend to be."""
        vector = self.physical * (jnp.roll(self.noise, attempt, axis=0) + 2 * (attempt == 0))
        return jnp.broadcast_to(vector, self._shape(lanes))

    def _shape(self, lanes: int) -> tuple[int, int]:
        return len(self.physical), self.physical.shape[1] * lanes


def _take(array: Array, rows: Array) -> Array:
    return array.at[rows].get(mode="promise_in_bounds")


def _permute(vectors: Vectors, order: Int[AnyArray, "row tile"] | None) -> Vectors:
    return vectors if order is None else _take(vectors.ravel(), order)


def padded_states(sites: int, particles: int, boundary: str) -> int:
    """The length of a vector when the lattice is cut into two arcs."""
    return TILE * max(
        sum(
            math.comb(len(arc), inside)
            * -(-math.comb(sites - len(arc), particles - inside) // TILE)
            for inside in _fillings(len(arc), sites, particles)
        )
        for arc in _cut(sites, boundary)
    )


@lru_cache(maxsize=8)
def build(sites: int, particles: int, boundary: str, cut: bool) -> Hamiltonian:
    """The Hamiltonian of a `Spinless` lattice, whole or `cut` into two arcs."""
    # Crossing the closing bond reorders a fermion past all the others.
    signs = [1] * (sites - 1) + ([1 if particles % 2 else -1] if boundary == "ring" else [])
    if cut:
        arcs, physical = _two_arcs(sites, particles, boundary, signs)
    else:
        occupied = configurations(sites, particles)
        arcs = [Arc(*hops(occupied, signs), _counts(occupied, len(signs)))]
        physical = np.ones((len(occupied), 1), bool)
    noise = np.random.default_rng(0).normal(size=physical.shape)
    with jax.ensure_compile_time_eval():
        return jax.device_put(Hamiltonian(tuple(arcs), physical, noise))


def _counts(occupied: np.ndarray, bonds: int) -> Int[np.ndarray, "state term"]:
    contacts = (occupied & np.roll(occupied, -1, axis=1))[:, :bonds].sum(axis=1, dtype=np.int16)
    return np.column_stack([occupied, contacts])


def _cut(sites: int, boundary: str) -> tuple[list[int], list[int]]:
    middle = sites // 2
    return [*range(middle + 1)], [*range(middle, sites)] + ([0] if boundary == "ring" else [])


def _fillings(length: int, sites: int, particles: int) -> range:
    """How many particles an arc can hold."""
    return range(max(0, particles - (sites - length)), min(length, particles) + 1)


def _two_arcs(
    sites: int, particles: int, boundary: str, signs: list[int]
) -> tuple[list[Arc], Bool[np.ndarray, "row tile"]]:
    rows = padded_states(sites, particles, boundary) // TILE
    left, right = _cut(sites, boundary)
    first, first_codes = _tiled_arc(left, sites, particles, signs, rows)
    second, second_codes = _tiled_arc(right, sites, particles, signs, rows)
    second.counts[:, left] = 0  # the shared end sites count once
    # Padding has the code −1 in both orders, so sorting pairs it off as well.
    enter, leave = np.empty((2, rows * TILE), np.uint32)
    first_order, second_order = np.argsort(first_codes), np.argsort(second_codes)
    enter[second_order], leave[first_order] = first_order, second_order
    second = second._replace(enter=enter.reshape(rows, TILE), leave=leave.reshape(rows, TILE))
    return [first, second], first_codes.reshape(rows, TILE) >= 0


def _tiled_arc(
    arc: list[int], sites: int, particles: int, signs: list[int], rows: int
) -> tuple[Arc, Int[np.ndarray, " state"]]:
    """An arc's terms, and the bit pattern of the state at each entry of its rows."""
    others = np.setdiff1d(np.arange(sites), arc)
    targets = np.zeros((len(arc) - 1, rows), np.uint32)
    elements = np.zeros(targets.shape, np.int8)
    counts = np.zeros((rows, sites + 1), np.int16)
    codes = np.full((rows, TILE), -1)
    row = 0
    for inside in _fillings(len(arc), sites, particles):
        occupied = configurations(len(arc), inside)
        reached, values = hops(occupied, [signs[site] for site in arc[:-1]])
        own_counts, own_codes = _counts(occupied, len(arc) - 1), occupied @ (1 << np.array(arc))
        spectators = configurations(len(others), particles - inside) @ (1 << others)
        for tile in np.split(spectators, range(TILE, len(spectators), TILE)):
            block = slice(row, row + len(occupied))
            targets[: len(reached), block], elements[: len(values), block] = reached + row, values
            counts[block, [*arc, sites]] = own_counts
            codes[block, : len(tile)] = own_codes[:, None] | tile
            row = block.stop
    return Arc(targets, elements, counts), codes.ravel()
