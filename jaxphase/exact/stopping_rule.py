"""When Lanczos stops, and when two eigenvalues count as degenerate.

For a vector x with energy E, the residual r = ‖Hx − Ex‖ bounds its angle θ to the ground state:
sin θ ≤ r / gap (Davis and Kahan, SIAM J. Numer. Anal. 7, 1 (1970)). That bounds the error of every
density. So the iteration stops on r / gap, and a second Lanczos run then confirms the gap.

A lane is one problem of those that are solved together.
"""

import jax.numpy as jnp
from jaxtyping import Array, Bool

from jaxphase.exact.hamiltonian import Hamiltonian
from jaxphase.exact.sector import Couplings, Sector
from jaxphase.numerics.arrays import machine_eps
from jaxphase.numerics.gap_check import is_isolated
from jaxphase.numerics.lanczos import Eigenpair, Lanes


def density_tolerance() -> float:
    """The largest r / gap that is accepted."""
    return max(1e-7, 1e3 * machine_eps())


def degeneracy(width: Array) -> Array:
    """Eigenvalues closer than this count as one, in a spectrum of that `width`."""
    return max(1e-11, 10 * machine_eps()) * width


def residual_floor(hamiltonian: Hamiltonian) -> float:
    """The residual that rounding leaves in one product with H."""
    return 8 * machine_eps() * (hamiltonian.most_hops + 4)


def target_ratio(sector: Sector, count: int, differentiated: bool) -> float:
    """The r / gap at which the iteration stops, for a batch of `count` problems."""
    # Finite differences magnify the iteration's error, so it is driven down where that is cheap.
    if differentiated or count * sector.states <= 30_000:
        return 1e-11
    return density_tolerance() / len(sector.species)  # each spin adds its error


def target_residual(hamiltonian: Hamiltonian, ratio: float, gap: Lanes) -> Lanes:
    """ratio · gap, unless rounding forbids it and less will do."""
    floor = jnp.minimum(residual_floor(hamiltonian), density_tolerance() * gap)
    return jnp.maximum(ratio * gap, floor)


def is_converged(
    hamiltonian: Hamiltonian, couplings: Couplings, pair: Eigenpair, max_steps: int
) -> Bool[Array, " lane"]:
    """Whether r / gap is small enough, with a gap that a second Krylov space bears out."""
    tolerance = density_tolerance()
    return (pair.residual <= tolerance * pair.gap) & is_isolated(
        hamiltonian.operator(couplings),
        hamiltonian.diagonal(couplings),
        hamiltonian.sublattice(),
        pair,
        hamiltonian.probe(len(couplings)),
        frustration=hamiltonian.frustration,
        clearance=pair.residual / tolerance / 8,
        risk=max(1e-4, 10 * tolerance),
        max_steps=max_steps,
    )
