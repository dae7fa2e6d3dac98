"""Every solver and layout against H written out term by term, on bit patterns."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp


def written_out(model, eps):
    """The levels, and ⟨nᵢnⱼ⟩ and ⟨c†ᵢcⱼ⟩ averaged over the lowest multiplet."""
    sites, kinds = model.sites, range(len(model.species))
    patterns = np.arange(2 ** (sites * len(kinds)))
    bits = (patterns[:, None] >> np.arange(sites * len(kinds)) & 1).reshape(-1, len(kinds), sites)
    keep = (bits.sum(axis=2) == model.species).all(axis=1)
    patterns, bits, n = patterns[keep], bits[keep], bits[keep].sum(axis=1)

    def move(i, j):
        """c†ᵢcⱼ, summed over spin."""
        matrix = np.zeros((len(patterns),) * 2)
        for kind in kinds:
            to, source = 1 << (kind * sites + i), 1 << (kind * sites + j)
            able = np.flatnonzero((patterns & source > 0) & ((patterns ^ source) & to == 0))
            rest = patterns[able] ^ source
            passed = np.bitwise_count(rest & (source - 1)) + np.bitwise_count(rest & (to - 1))
            matrix[np.searchsorted(patterns, rest | to), able] += (-1.0) ** passed
        return matrix

    hop = sum(move((i + 1) % sites, i) for i in range(model.bond_count))
    hop = np.exp(1j * (model.flux or 0) / sites) * hop
    contacts = (
        bits.prod(axis=1) if len(kinds) == 2 else (n * np.roll(n, -1, 1))[:, : model.bond_count]
    )
    diagonal = n @ eps + model.interaction * contacts.sum(axis=1)
    levels, vectors = np.linalg.eigh(np.diag(diagonal) - hop - hop.conj().T)
    lowest = vectors[:, levels < levels[0] + 1e-10]
    mixture = lowest @ lowest.conj().T / lowest.shape[1]
    one_body = [np.vdot(mixture, move(*ij)) for ij in itertools.product(range(sites), repeat=2)]
    return levels, n.T * np.diag(mixture) @ n, np.reshape(one_body, (sites, sites))


@pytest.mark.parametrize(
    ("model", "method", "count", "width"),
    [
        (jp.Spinless(6, 2, V=-1.5, flux=2.0), "dense", 2, 3),
        (jp.Spinless(12, 6, V=1.0, flux=0.7), "lanczos", 1, 3),  # cut into arcs
        (jp.Spinless(8, 4, V=1.0), "lanczos", 1, 0),  # degenerate
        (jp.Hubbard(5, (3, 2), U=4.0, flux=-1.0), "lanczos", 1, 3),  # cut between the spins
        (jp.Hubbard(4, (2, 3), U=-3.0, boundary="open"), "lanczos", 12, 3),  # whole
        (jp.Hubbard(4, (0, 4), U=3.0), "auto", 1, 3),
    ],
    ids=str,
)
def test_correlations_and_levels(model, method, count, width):
    eps = width * np.random.default_rng(0).uniform(size=(count, model.sites))
    levels, pairs, one_body = written_out(model, eps[-1])
    found = jp.exact.correlations(model, eps, method=method)
    assert_allclose(found.density_density[-1], pairs, atol=1e-9)
    assert_allclose(found.one_body[-1], one_body, atol=1e-9)
    lowest = jp.exact.spectrum(model, eps, min(7, len(levels)), method=method)
    assert_allclose(lowest[-1], levels[:7], rtol=0, atol=1e-9)


def test_the_whole_spectrum():
    model, eps = jp.Hubbard(4, (2, 2), U=2.0), np.array([3.0, 1, 4, 1])
    assert_allclose(jp.exact.spectrum(model, eps), written_out(model, eps)[0], atol=1e-12)
    with pytest.raises(ValueError, match="only 36 eigenvalues"):
        jp.exact.spectrum(model, eps, count=37)
