import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import jaxphase as jp
from jaxphase.graphs import chain, honeycomb, square, triangular


@pytest.mark.parametrize(
    ("build", "shape", "first", "second", "far"),
    [
        (chain, 5, 2, 2, 2),
        (square, (3, 4), 4, 4, 2**0.5),
        (triangular, (4, 5), 6, 6, 3**0.5),
        (honeycomb, (3, 4), 3, 6, 3**0.5),
    ],
)
def test_every_site_has_its_neighbours_at_their_distances(build, shape, first, second, far):
    torus = build(shape, periodic=True, second_neighbours=True)
    assert (torus.degrees == first + second).all()
    lengths = np.repeat([1, far], np.array([first, second]) * torus.sites // 2)
    assert_allclose(np.linalg.norm(torus.displacements, axis=1), lengths)
    patch = build(shape)
    distances = np.linalg.norm(patch.positions - patch.positions[:, None], axis=2)
    assert set(map(frozenset, patch.bonds)) == set(
        map(frozenset, np.argwhere(abs(distances - 1) < 1e-9))
    )
    assert_allclose(
        patch.displacements, np.diff(patch.positions[patch.ends], axis=0)[0], atol=1e-12
    )


def test_sites_and_bonds_keep_their_order():
    assert square((6, 4), (True, False)).bonds[:2] == ((0, 4), (0, 1))
    assert jp.Graph(4, [(0, 1), (3, 1)]).bonds == ((0, 1), (3, 1))


def test_haldanes_hopping_opens_his_gap():
    graph = honeycomb((3, 3), periodic=True, second_neighbours=True)
    matrix = np.zeros((18, 18), complex)
    matrix[*graph.ends] = np.repeat([1, 0.1j], [27, 54])
    levels = np.linalg.eigvalsh(matrix + matrix.conj().T)
    assert_allclose(levels[9] - levels[8], 0.6 * 3**0.5)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: jp.Graph(3, [(0, 1), (1, 2), (1, 0)]), r"bond 2, \(1, 0\), repeats bond 0"),
        (lambda: jp.Graph(3, [(1, 1)]), "joins a site to itself"),
        (lambda: jp.Graph(3, [(0, 3)]), "missing site"),
        (lambda: jp.Graph(3, [(0, -1)]), "missing site"),
        (lambda: jp.Graph(3, [(0, 1, 2)]), "pairs of site numbers"),
        (lambda: jp.Graph(3, [(0, 1.5)]), "pairs of site numbers"),
        (lambda: square((4, 2), periodic=True), "direction y needs a length of at least 3"),
        (lambda: chain(4, True, second_neighbours=True), "too short for second neighbours"),
        (lambda: square((10**6, 10**6)), "too large"),
        (lambda: jp.Spinless(6, 3, jp.per_bond(np.ones(5))), "V has the shape .* axis of 6"),
        (lambda: jp.Spinless(square((2, 2)), 2, flux=1.0), "flux is for chains"),
        (lambda: jp.Spinless(chain(4), 2, boundary="ring"), "its own boundary"),
        (lambda: jp.Hubbard(4, (1, 1), jp.per_bond(np.ones(4))), "U does not belong to a bond"),
        (lambda: jp.Spinless((2, 3), 2), "graphs.square"),
        (lambda: jp.Hubbard(4, (1, 1), field=[1, 2]), "field has 2 sites"),
        (lambda: jp.XXZ(4, 2, J=jp.per_bond([1j] * 4)), "J must hold real numbers"),
        (lambda: jp.exact.spectrum(jp.Spinless(4, 2, np.ones(4)), np.zeros((3, 4))), "per_bond"),
    ],
)
def test_a_mistake_is_named(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()


def test_a_density_is_drawn_on_its_sites():
    graph, ax = honeycomb((3, 3), periodic=True), Figure().subplots()
    discs = jp.plot.on_graph(graph, np.arange(18), ax=ax).collections[-1]
    assert_allclose(discs.get_offsets(), graph.positions)
    assert_allclose(discs.get_array(), np.arange(18))
