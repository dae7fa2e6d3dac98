"""QuSpin used well: matrices built once, `eigsh` for each ring, and a process on every core."""

import functools
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import numpy as np
import scipy.sparse
from quspin.basis import spinless_fermion_basis_1d
from quspin.operators import hamiltonian
from scipy.sparse.linalg import eigsh
from threadpoolctl import threadpool_limits

TOLERANCE = 1e-8  # the loosest power of ten that keeps every density within 1e-7


@contextmanager
def solver(cores: int) -> Iterator[Callable[[np.ndarray, float], np.ndarray]]:
    """Half-filled rings: potentials and V to rows of the energy followed by the density."""
    _matrices.cache_clear()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(cores, context, _start, (context.Barrier(cores),)) as pool:
        list(pool.map(abs, range(cores)))  # so that starting Python is not timed

        def solve(potentials: np.ndarray, interaction: float) -> np.ndarray:
            if len(potentials) == 1:
                return _solve(potentials, interaction)
            shares = np.array_split(potentials, min(cores, len(potentials)))
            return np.concatenate(list(pool.map(_solve, shares, [interaction] * cores)))

        yield solve


def _start(barrier: "multiprocessing.synchronize.Barrier") -> None:
    threadpool_limits(1)
    barrier.wait()


@functools.lru_cache(maxsize=1)
def _matrices(sites: int, interaction: float) -> tuple:
    basis = spinless_fermion_basis_1d(sites, Nf=sites // 2)
    bonds = [(i, (i + 1) % sites) for i in range(sites)]
    terms = [("+-", -1.0), ("-+", 1.0), ("nn", interaction)]
    static = [[name, [[value, *bond] for bond in bonds]] for name, value in terms]
    checks = {"check_herm": False, "check_symm": False, "check_pcon": False}
    clean = hamiltonian(static, [], basis=basis, dtype=np.float64, **checks).tocsr()
    # With every diagonal entry stored, a new potential is written in place.
    matrix = scipy.sparse.csr_array(clean + np.pi * scipy.sparse.eye(basis.Ns))
    rows = np.repeat(np.arange(basis.Ns), np.diff(matrix.indptr))
    occupied = (basis.states[:, None].astype(int) >> np.arange(sites)[::-1] & 1).astype(float)
    return matrix, np.flatnonzero(rows == matrix.indices), clean.diagonal(), occupied


def _solve(potentials: np.ndarray, interaction: float) -> np.ndarray:
    matrix, places, contacts, occupied = _matrices(potentials.shape[1], interaction)
    start = 2 + np.random.default_rng(0).normal(size=len(places))  # as good as ours
    rows = []
    for potential in potentials:
        matrix.data[places] = contacts + occupied @ potential
        energy, vector = eigsh(matrix, k=1, which="SA", tol=TOLERANCE, v0=start)
        rows.append([*energy, *vector[:, 0] ** 2 @ occupied])
    return np.array(rows)
