"""How a state vector is laid out in memory, and the Hamiltonian's blocks for each layout.

A sparse product is fast if every index moves a contiguous row of amplitudes. There are three ways
to get such rows:

1. A batch of small lattices: a row holds one basis state's amplitude in every problem.
2. A Hubbard lattice, cut between the spins: a row holds all ↓ configurations of one ↑ one.
3. One species, on a graph that is cut into `regions`. Hops within a region leave the other sites
   alone, so `TILE` configurations of those make a row. For a chain the split is that of Lin's
   tables (Phys. Rev. B 42, 6561 (1990)).
"""

from functools import lru_cache

import jax
import numpy as np
from jaxtyping import Int

from jaxphase.exact.basis import Hops, basis_states, configurations, hops, reordering_signs
from jaxphase.exact.blocks import Block, PairedBlock, PermutedBlock, TransposedBlock
from jaxphase.exact.hamiltonian import Hamiltonian
from jaxphase.exact.number_operators import Carriers, Table
from jaxphase.exact.regions import TILE, Region, cover, fillings
from jaxphase.exact.sector import Sector
from jaxphase.numerics.arrays import AnyArray

# The blocks, then at each entry of a vector the pairs, and the state's number or −1 for padding.
_Layout = tuple[list[Block], Int[AnyArray, "row tile"], Int[np.ndarray, "row tile"]]


@lru_cache(maxsize=8)
def build(sector: Sector, cut: bool) -> Hamiltonian:
    blocks, pairs, numbers = _layout(sector, cut)
    # In float32, so that what is kept here serves either working precision.
    noise = np.random.default_rng(0).normal(size=numbers.shape).astype(np.float32)
    hamiltonian = Hamiltonian(
        tuple(blocks),
        pairs,
        numbers >= 0,
        noise,
        sector.graph.sublattices,
        np.array(sector.bandwidth, np.float32),
        sector.frustration,
        sector.widths,
    )
    with jax.ensure_compile_time_eval():
        return jax.device_put(hamiltonian)


@lru_cache(maxsize=2)
def places(sector: Sector, cut: bool) -> Int[np.ndarray, " state"]:
    """Where in a flattened vector each state is."""
    if not cut:
        return np.arange(sector.states, dtype=np.uint32)
    return np.argsort(_layout(sector, cut)[2], axis=None)[-sector.states :].astype(np.uint32)


def cut_length(sector: Sector) -> int:
    """The length of a vector when the lattice is cut, with its padding."""
    return (
        sector.states if len(sector.species) == 2 else cover(sector.graph, *sector.species).length
    )


def _layout(sector: Sector, cut: bool) -> _Layout:
    if len(sector.species) == 2:
        return _two_spins(sector, cut)
    if cut:
        return _regions(sector)
    states = basis_states(sector.sites, *sector.species)
    moves = hops(states, sector.graph.ends, sector.fermions)
    pairs = _adjacent_pairs(states, moves, sector.graph.ends)[:, None]
    return [Block(moves, states.fastest())], pairs, np.arange(len(pairs))[:, None]


def _adjacent_pairs(
    states: Carriers, moves: Hops, ends: Int[np.ndarray, "2 bond"]
) -> Int[np.ndarray, " state"]:
    """Σ nᵢnⱼ. On a bond nᵢ + nⱼ is twice that product, plus one if a particle can hop."""
    degrees = np.bincount(ends.ravel(), minlength=states.sites).astype(np.int32)
    touching = states.energies(degrees[:, None])[:, 0]
    return (touching - np.count_nonzero(moves.elements, axis=0).astype(np.int32)) // 2


def _two_spins(sector: Sector, cut: bool) -> _Layout:
    up, down = (basis_states(sector.sites, particles) for particles in sector.species)
    up_hops, down_hops = (hops(spin, sector.graph.ends, True) for spin in (up, down))
    # The spin with fewer states is a potential for the other.
    fewer, more = sorted([up, down], key=lambda spin: len(spin.positions))
    pairs = more.energies(fewer.rows().T.astype(np.int32))
    pairs = pairs if more is up else pairs.T
    numbers = np.arange(pairs.size, dtype=np.int32).reshape(pairs.shape)

    def spins(carriers: Carriers) -> Table | Carriers | None:
        return carriers.fastest() if sector.has_field else None

    minus = Carriers(down.positions, -down.charges, -down.background)
    if cut:
        first = Block(up_hops, up.fastest(), spins(up))
        return [first, TransposedBlock(down_hops, down.fastest(), spins(minus))], pairs, numbers

    row, column = np.divmod(numbers.ravel(), len(down.positions))
    both = Hops(
        *(np.vstack([a[:, row], b[:, column]]) for a, b in zip(up_hops, down_hops, strict=True))
    )
    targets = [numbers[up_hops.targets[:, row], column], numbers[row, down_hops.targets[:, column]]]
    both = both._replace(targets=np.vstack(targets).astype(np.uint32))
    charge, spin = (
        Carriers(
            np.hstack([up.positions[row], other.positions[column]]),
            np.hstack([up.charges, other.charges]),
            up.background + other.background,
        )
        for other in (down, minus)
    )
    return (
        [Block(both, charge.fastest(), spins(spin))],
        pairs.reshape(-1, 1),
        numbers.reshape(-1, 1),
    )


def _regions(sector: Sector) -> _Layout:
    regions, length = cover(sector.graph, *sector.species)
    # XLA scales a row of 64 numbers by one factor several times as fast as two rows of 32.
    rows, paired = length // TILE, (-1, 2 * TILE)
    first, pairs, codes = _tiled(regions[0], sector, rows)
    # Padding has the code −1 in every order, so sorting pairs it off as well.
    first_order, numbers = np.argsort(codes), np.empty(length, np.int32)
    numbers[first_order] = np.arange(sector.states - length, sector.states).clip(-1)
    blocks: list[Block] = [PairedBlock(*first)]
    pairs, counted = np.repeat(pairs, TILE), regions[0].sites
    for region in regions[1:]:
        own, own_pairs, codes = _tiled(region, sector, rows)
        own[1].entries[:, counted] = 0  # a shared site counts once
        order, (entering, leaving) = np.argsort(codes), np.empty((2, length), np.uint32)
        entering[order], leaving[first_order] = first_order, order
        blocks.append(
            PermutedBlock(
                *own, entering=entering.reshape(-1, TILE), leaving=leaving.reshape(paired)
            )
        )
        pairs, counted = pairs + own_pairs[leaving // TILE], np.union1d(counted, region.sites)
    return blocks, pairs.reshape(paired), numbers.reshape(paired)


def _tiled(
    region: Region, sector: Sector, rows: int
) -> tuple[tuple, Int[np.ndarray, " row"], Int[np.ndarray, " entry"]]:
    """The fields of a region's block, its pairs, and the bit pattern at each entry of its rows."""
    (particles,), sites = sector.species, sector.sites
    ends = np.searchsorted(region.sites, sector.graph.ends[:, region.bonds])
    others = np.setdiff1d(np.arange(sites), region.sites)
    moves = Hops.blank(len(region.bonds), rows, sector.graph.ends.shape[1])
    table, pairs = np.zeros((rows, sites), np.int8), np.zeros(rows, np.int16)
    codes, signs = np.full((rows, TILE), -1), np.ones((rows, TILE), np.int8)
    row, bits = 0, 1 << np.arange(sites)
    for inside in fillings(len(region.sites), sites, particles):
        states = basis_states(len(region.sites), inside)
        own = hops(states, ends, sector.fermions)
        occupied, own_pairs = (
            np.zeros((len(states.positions), sites), bool),
            _adjacent_pairs(states, own, ends),
        )
        occupied[:, region.sites] = states.rows()
        outside = configurations(len(others), particles - inside)
        spectators = np.zeros((len(outside), sites), bool)
        spectators[:, others] = outside
        for tile in np.split(spectators, range(TILE, len(spectators), TILE)):
            span = slice(row, row + len(occupied))
            shifted = own._replace(targets=own.targets + row, bonds=region.bonds[own.bonds])
            for whole, part in zip(moves, shifted, strict=True):
                whole[: len(part), span] = part
            table[span], pairs[span] = occupied, own_pairs
            codes[span, : len(tile)] = (occupied @ bits)[:, None] | tile @ bits
            if sector.fermions:
                signs[span] = reordering_signs(occupied, tile)[:, np.arange(TILE) % len(tile)]
            row = span.stop
    moves = Hops(*(each[moves.elements.any(axis=1)] for each in moves))
    # In an arc the signs do not depend on the other sites, and can go into the matrix elements.
    if (signs == signs[:, :1]).all():
        moves.elements[:] *= signs[:, 0] * signs[moves.targets, 0]
        return (moves, Table(table)), pairs, codes.ravel()
    return (moves, Table(table), None, signs), pairs, codes.ravel()
