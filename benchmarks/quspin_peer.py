"""QuSpin used well: matrices built once, one SciPy call a lattice, and a process on every core."""

import functools
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.special
from quspin.basis import spin_basis_1d, spinful_fermion_basis_1d, spinless_fermion_basis_1d
from quspin.operators import hamiltonian
from scipy.sparse.linalg import eigsh
from threadpoolctl import threadpool_limits

TOLERANCE = 1e-8  # the loosest power of ten that keeps every density within 1e-7
LEVEL_TOLERANCE = 1e-6  # and every level within 1e-9


class Lattice(NamedTuple):
    """Half filled."""

    model: str
    sites: int
    bonds: tuple[tuple[int, int], ...]
    interaction: float
    flux: float | None


@contextmanager
def solver(cores: int) -> Iterator[Callable[..., np.ndarray]]:
    """solve(task, lattice, potentials): a row for each potential, from one of the tasks below."""
    _matrices.cache_clear()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(cores, context, _start, (context.Barrier(cores),)) as pool:
        list(pool.map(abs, range(cores)))  # so that starting Python is not timed

        def solve(task: Callable, lattice: Lattice, potentials: np.ndarray) -> np.ndarray:
            share = functools.partial(_solve, task, lattice)
            if len(potentials) == 1:  # here BLAS may use every core
                return share(potentials)
            shares = np.array_split(potentials, min(cores, len(potentials)))
            return np.concatenate(list(pool.map(share, shares)))

        yield solve


def ground_state(matrix: scipy.sparse.csr_array, occupied: np.ndarray) -> np.ndarray:
    """The energy, then the density."""
    energy, vector = eigsh(matrix, k=1, which="SA", tol=TOLERANCE, v0=_guess(len(occupied)))
    return np.r_[energy, np.abs(vector[:, 0]) ** 2 @ occupied]


def spectrum(count: int | None, matrix: scipy.sparse.csr_array, occupied: np.ndarray) -> np.ndarray:
    if count is None:
        return scipy.linalg.eigvalsh(matrix.toarray(), overwrite_a=True, check_finite=False)
    options = {"which": "SA", "tol": LEVEL_TOLERANCE, "return_eigenvectors": False}
    return np.sort(eigsh(matrix, k=count, v0=_guess(len(occupied)), **options))


def thermal_state(
    temperatures: np.ndarray, matrix: scipy.sparse.csr_array, occupied: np.ndarray
) -> np.ndarray:
    """For each temperature: the free energy, then the density."""
    levels, vectors = scipy.linalg.eigh(matrix.toarray(), driver="evd", check_finite=False)
    exponents = -levels / temperatures[:, None]
    free_energy = -temperatures * scipy.special.logsumexp(exponents, axis=1)
    density = scipy.special.softmax(exponents, axis=1) @ (np.abs(vectors.T) ** 2 @ occupied)
    return np.column_stack([free_energy, density])


def _start(barrier: "multiprocessing.synchronize.Barrier") -> None:
    threadpool_limits(1)
    barrier.wait()


@functools.lru_cache(maxsize=1)
def _guess(states: int) -> np.ndarray:
    return 2 + np.random.default_rng(0).normal(size=states)  # as good as ours


@functools.lru_cache(maxsize=1)
def _matrices(lattice: Lattice) -> tuple:
    sites, half = lattice.sites, lattice.sites // 2
    phase = 1.0 if lattice.flux is None else np.exp(1j * lattice.flux / sites)
    bonds, spinful = lattice.bonds, lattice.model == "Hubbard"
    hops = [("+-", -np.conj(phase), bonds), ("-+", phase, bonds)]
    if spinful:
        basis = spinful_fermion_basis_1d(sites, Nf=(half, half))
        terms = [(form % name, *rest) for name, *rest in hops for form in ("%s|", "|%s")]
        terms.append(("n|n", lattice.interaction, [(i, i) for i in range(sites)]))
    elif lattice.model == "XXZ":
        # Marshall's rotation of one sublattice, after which the start vector suits it.
        basis = spin_basis_1d(sites, Nup=half, pauli=False)
        terms = [("+-", -0.5, bonds), ("-+", -0.5, bonds), ("zz", lattice.interaction, bonds)]
    else:
        basis = spinless_fermion_basis_1d(sites, Nf=half)
        terms = [*hops, ("nn", lattice.interaction, bonds)]
    static = [[name, [[value, *pair] for pair in pairs]] for name, value, pairs in terms]
    checks = {"check_herm": False, "check_symm": False, "check_pcon": False}
    clean = hamiltonian(static, [], basis=basis, dtype=np.result_type(phase).type, **checks).tocsr()
    # With every diagonal entry stored, a new potential is written in place.
    matrix = scipy.sparse.csr_array(clean + np.pi * scipy.sparse.eye(basis.Ns))
    rows = np.repeat(np.arange(basis.Ns), np.diff(matrix.indptr))
    bits = basis.states[:, None].astype(int) >> np.arange(sites * (1 + spinful))[::-1] & 1
    occupied = bits.reshape(basis.Ns, -1, sites).sum(axis=1, dtype=float)
    return matrix, np.flatnonzero(rows == matrix.indices), clean.diagonal(), occupied


def _solve(task: Callable, lattice: Lattice, potentials: np.ndarray) -> np.ndarray:
    matrix, places, contacts, occupied = _matrices(lattice)
    rows = []
    for potential in potentials:
        matrix.data[places] = contacts + occupied @ potential
        rows.append(task(matrix, occupied))
    return np.array(rows)
