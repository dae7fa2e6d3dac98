"""The density matrix of free fermions, from the eigenvectors of their Hamiltonian."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxphase.dft.occupations import occupy
from jaxphase.dft.problem import Bands, Problem, Scalar
from jaxphase.numerics.checks import full_precision

Matrix = Float[Array, "site site"]


@jax.custom_jvp
def fermi_sea(problem: Problem, hamiltonian: Bands) -> tuple[Bands, Scalar]:
    """γ and its entropy, for the energy Σ hamiltonian · γ."""
    levels, orbitals = jnp.linalg.eigh(_matrix(hamiltonian))
    filled, entropy, _ = occupy(problem, levels)
    return _bands(orbitals * filled, orbitals, len(hamiltonian)), entropy


@fermi_sea.defjvp
@full_precision()
def _fermi_sea_jvp(primals: tuple, tangents: tuple) -> tuple:
    """Lindhard's formula, which stays finite at degenerate levels where that of `eigh` fails."""
    (problem, hamiltonian), (problem_change, change) = primals, tangents
    levels, orbitals = jnp.linalg.eigh(_matrix(hamiltonian))
    rotated = orbitals.T @ _matrix(change) @ orbitals
    (filled, entropy, slope), moved = jax.jvp(
        occupy, (problem, levels), (problem_change, jnp.diag(rotated))
    )
    spacing = levels[:, None] - levels
    distinct = jnp.abs(spacing) > 1e-4 * problem.smearing
    quotient = (filled[:, None] - filled) / jnp.where(distinct, spacing, 1)
    quotient = jnp.where(distinct, quotient, (slope[:, None] + slope) / 2)
    shift = jnp.where(np.eye(len(levels), dtype=bool), moved.filled, quotient * rotated)
    count = len(hamiltonian)
    result = _bands(orbitals * filled, orbitals, count), entropy
    return result, (_bands(orbitals @ shift, orbitals, count), moved.entropy)


def _matrix(bands: Bands) -> Matrix:
    sites = jnp.arange(bands.shape[1])
    apart = (sites - sites[:, None]) % len(sites)
    upper = sum(
        jnp.where(apart == d % len(sites), band[:, None], 0) for d, band in enumerate(bands)
    )
    return (upper + jnp.transpose(upper)) / 2


def _bands(left: Matrix, right: Matrix, count: int) -> Bands:
    """Of left @ right.T."""
    return jnp.stack([jnp.sum(left * jnp.roll(right, -d, axis=0), axis=1) for d in range(count)])
