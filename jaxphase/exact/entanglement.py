"""The entanglement entropy of a set of sites, block by block in their particle number."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, Inexact, Int

from jaxphase.exact.basis import basis_states
from jaxphase.numerics.arrays import AnyArray, eigenvalues, xp

_Table = Int[np.ndarray, "inside outside"]


def entropy(
    amplitudes: Inexact[AnyArray, "*batch state"],
    inside: Bool[np.ndarray, " site"],
    species: tuple[int, ...],
    fermions: bool,
) -> Float[AnyArray, "*batch"]:
    """−Σ p ln p. Moving one spin's fermions past the other's gives each block an overall sign."""
    total = xp.zeros(amplitudes.shape[:-1])
    for blocks in itertools.product(*(_blocks(inside, n, fermions) for n in species)):
        numbers, signs = blocks[0]
        for other, other_signs in blocks[1:]:
            stride, ones = math.comb(len(inside), species[1]), np.ones_like(other)
            numbers = np.kron(stride * numbers, ones) + np.kron(np.ones_like(numbers), other)
            signs = np.kron(signs, other_signs)
        if len(numbers) > numbers.shape[1]:
            numbers, signs = numbers.T, signs.T
        matrix = amplitudes[..., numbers] * signs
        weights = eigenvalues(matrix @ xp.swapaxes(matrix, -1, -2).conj())
        weights = xp.where((weights > 0) & (weights < 1), weights, 1)
        total = total - (weights * xp.log(weights)).sum(axis=-1)
    return total


def _blocks(
    inside: Bool[np.ndarray, " site"], particles: int, fermions: bool
) -> Iterator[tuple[_Table, _Table]]:
    """For each number inside: the state that each pair of configurations makes, and its sign.

    It follows the holes if they are fewer. That changes the signs by a factor for each side alone.
    """
    positions = basis_states(len(inside), particles).positions
    within, carriers = inside[positions], positions.shape[1]
    held = within.sum(axis=1)
    passed = np.sum(within * np.cumsum(~within, axis=1, dtype=np.int8), axis=1)
    signs = (1 - 2 * (passed % 2) * fermions).astype(np.int8)
    for number in np.unique(held):
        states = np.flatnonzero(held == number)
        own, chosen = positions[states], within[states]
        keys = np.hstack(
            [
                own[~chosen].reshape(len(own), carriers - number),
                own[chosen].reshape(len(own), number),
            ]
        )
        states = states[np.lexsort(keys.T)] if carriers else states
        table = states.reshape(math.comb(int(inside.sum()), int(number)), -1)
        yield table, signs[table]
