"""How the states are arranged in rows, and the Hamiltonian's blocks for each arrangement.

Many small problems stay whole, and make rows out of the batch. A large one is cut in two.
Electrons are cut between the spins: a row holds all ↓ configurations of one ↑ configuration.
Spinless fermions are cut into two arcs that share their end sites: hops within an arc leave the
other sites alone, so `TILE` of their configurations make a row.
"""

import math
from functools import lru_cache

import jax
import numpy as np
from jaxtyping import Bool, Int

from jaxphase.exact.basis import Sector, configurations, hops
from jaxphase.exact.hamiltonian import Block, Hamiltonian, PermutedBlock, TransposedBlock

TILE = 32  # XLA's CPU backend unrolls shorter rows instead of vectorising them

# The blocks, then at each entry of a vector the contacts, and the state's number or −1 for padding.
_Layout = tuple[list[Block], Int[np.ndarray, "row tile"], Int[np.ndarray, "row tile"]]


@lru_cache(maxsize=8)
def build(sector: Sector, cut: bool) -> Hamiltonian:
    blocks, contacts, numbers = _layout(sector, cut)
    noise = np.random.default_rng(0).normal(size=numbers.shape)
    hamiltonian = Hamiltonian(tuple(blocks), contacts, numbers >= 0, noise, sector.has_flux)
    with jax.ensure_compile_time_eval():
        return jax.device_put(hamiltonian)


def places(sector: Sector, cut: bool) -> Int[np.ndarray, " state"]:
    """Where in a flattened vector each state is."""
    return np.argsort(_layout(sector, cut)[2], axis=None)[-sector.states :].astype(np.uint32)


def cut_length(sector: Sector) -> int:
    """The length of a vector when the lattice is cut, with its padding."""
    if len(sector.species) == 2:
        return sector.states
    sites, (particles,) = sector.sites, sector.species
    return TILE * max(
        sum(
            math.comb(len(arc), inside)
            * -(-math.comb(sites - len(arc), particles - inside) // TILE)
            for inside in _fillings(len(arc), sector)
        )
        for arc in _arcs(sector)
    )


def _layout(sector: Sector, cut: bool) -> _Layout:
    if len(sector.species) == 2:
        return _two_spins(sector, cut)
    if cut:
        return _two_arcs(sector)
    occupied = configurations(sector.sites, *sector.species)
    signs = sector.signs(*sector.species)
    contacts, numbers = _neighbours(occupied, len(signs)), np.arange(len(occupied))
    return [Block(*hops(occupied, signs), occupied)], contacts[:, None], numbers[:, None]


def _neighbours(occupied: Bool[np.ndarray, "state site"], bonds: int) -> Int[np.ndarray, " state"]:
    return (occupied & np.roll(occupied, -1, axis=1))[:, :bonds].sum(axis=1, dtype=np.int16)


def _two_spins(sector: Sector, cut: bool) -> _Layout:
    up, down = (configurations(sector.sites, particles) for particles in sector.species)
    up_hops, down_hops = map(hops, (up, down), map(sector.signs, sector.species))
    contacts = (up.astype(np.float32) @ down.T.astype(np.float32)).astype(np.int16)
    numbers = np.arange(contacts.size, dtype=np.int32).reshape(contacts.shape)
    if cut:
        return [Block(*up_hops, up), TransposedBlock(*down_hops, down)], contacts, numbers

    row, column = np.divmod(numbers.ravel(), len(down))
    targets = np.vstack(
        [numbers[up_hops[0][:, row], column], numbers[row, down_hops[0][:, column]]]
    )
    elements, directions = (
        np.vstack([up_hops[i][:, row], down_hops[i][:, column]]) for i in (1, 2)
    )
    occupations = up[row].astype(np.int8) + down[column]
    whole = Block(targets.astype(np.uint32), elements, directions, occupations)
    return [whole], contacts.reshape(-1, 1), numbers.reshape(-1, 1)


def _arcs(sector: Sector) -> tuple[list[int], list[int]]:
    middle, closing = sector.sites // 2, [0] if sector.boundary == "ring" else []
    return [*range(middle + 1)], [*range(middle, sector.sites), *closing]


def _fillings(length: int, sector: Sector) -> range:
    """How many particles an arc can hold."""
    (particles,) = sector.species
    return range(max(0, particles - (sector.sites - length)), min(length, particles) + 1)


def _two_arcs(sector: Sector) -> _Layout:
    rows = cut_length(sector) // TILE
    left, right = _arcs(sector)
    first, first_contacts, first_codes = _tiled_arc(left, sector, rows)
    second, second_contacts, second_codes = _tiled_arc(right, sector, rows)
    second[-1][:, left] = False  # the shared end sites count once
    # Padding has the code −1 in both orders, so sorting pairs it off as well.
    entering, leaving = np.empty((2, rows, TILE), np.uint32)
    numbers = np.empty((rows, TILE), np.int32)
    first_order, second_order = np.argsort(first_codes), np.argsort(second_codes)
    entering.flat[second_order], leaving.flat[first_order] = first_order, second_order
    numbers.flat[first_order] = np.arange(sector.states - rows * TILE, sector.states).clip(-1)
    contacts = first_contacts[:, None] + second_contacts[leaving // TILE]
    blocks = [Block(*first), PermutedBlock(*second, entering, leaving)]
    return blocks, contacts, numbers


def _tiled_arc(
    arc: list[int], sector: Sector, rows: int
) -> tuple[
    tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    Int[np.ndarray, " row"],
    Int[np.ndarray, " state"],
]:
    """The fields of an arc's block, its contacts, and the bit pattern at each entry of its rows."""
    (particles,) = sector.species
    signs = [sector.signs(particles)[site] for site in arc[:-1]]
    others = np.setdiff1d(np.arange(sector.sites), arc)
    targets = np.zeros((len(signs), rows), np.uint32)
    elements, directions = np.zeros((2, *targets.shape), np.int8)
    occupations, contacts = np.zeros((rows, sector.sites), bool), np.zeros(rows, np.int16)
    codes = np.full((rows, TILE), -1)
    row = 0
    for inside in _fillings(len(arc), sector):
        occupied = configurations(len(arc), inside)
        reached, values, ways = hops(occupied, signs)
        own_contacts, own_codes = _neighbours(occupied, len(signs)), occupied @ (1 << np.array(arc))
        spectators = configurations(len(others), particles - inside) @ (1 << others)
        for tile in np.split(spectators, range(TILE, len(spectators), TILE)):
            span = slice(row, row + len(occupied))
            used = slice(len(reached)), span
            targets[used], elements[used], directions[used] = reached + row, values, ways
            occupations[span, arc], contacts[span] = occupied, own_contacts
            codes[span, : len(tile)] = own_codes[:, None] | tile
            row = span.stop
    return (targets, elements, directions, occupations), contacts, codes.ravel()
