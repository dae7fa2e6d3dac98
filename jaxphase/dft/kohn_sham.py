"""The non-interacting system whose density matrix γ stands in for the interacting state.

Only the first few diagonals of γ matter, and the mean field has the same ones. Both are stored
as bands: `bands[d, i]` is the entry (i, i + d), around the ring.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxphase.models import Spinless
from jaxphase.numerics.checks import rounding

Bands = Float[Array, "distance site"]


class Reference(NamedTuple):
    """The Kohn-Sham system in a given mean field."""

    bands: Bands
    energy: Float[Array, ""]  # kinetic and potential, less the smearing's T·S


def fill(model: Spinless, potential: Float[Array, " site"], field: Bands) -> Reference:
    """Fill the lowest orbitals of hopping + potential + field."""
    sites = np.arange(model.sites)
    distances = np.arange(len(field))[:, None]
    partners = (sites + distances) % model.sites
    exists = (model.boundary == "ring") | (sites + distances < model.sites)
    bare = jnp.zeros_like(field).at[0].set(potential).at[1].set(-2)
    upper = jnp.zeros((model.sites, model.sites)).at[sites, partners].add(exists * (bare + field))
    matrix, entropy = _fermi_sea(model.particles, (upper + upper.T) / 2, smearing(model))
    bands = jnp.where(exists, matrix[sites, partners], 0)
    return Reference(bands, jnp.sum(bare * bands) - smearing(model) * entropy)


def smearing(model: Spinless) -> Float[Array, ""]:
    """A temperature far below the functional's error, at which orbitals are filled.

    Without it two orbitals at the Fermi energy can trade their particle for ever, instead of
    sharing it.
    """
    return jax.lax.stop_gradient(1e-3 * jnp.minimum(model.V**2, 1) + rounding() ** 0.7)


def _occupations(
    particles: int, levels: Float[Array, " site"], temperature: Float[Array, ""]
) -> Float[Array, " site"]:
    """Fermi factors that sum to `particles`."""
    if particles in (0, len(levels)):
        return jnp.full_like(levels, particles > 0)
    scaled = (levels - (levels[particles - 1] + levels[particles]) / 2) / temperature

    def bisect(step: Array, chemical: Array) -> Array:
        excess = jax.nn.sigmoid(chemical - scaled).sum() - particles
        return chemical - jnp.sign(excess) * 8 * 0.5**step

    return jax.nn.sigmoid(jax.lax.fori_loop(0, 54, bisect, jnp.zeros(())) - scaled)


def _decompose(particles: int, matrix: Array, temperature: Array) -> tuple:
    levels, orbitals = jnp.linalg.eigh(matrix)
    filled = _occupations(particles, levels, temperature)
    entropy = jnp.sum(jax.scipy.special.entr(filled) + jax.scipy.special.entr(1 - filled))
    return ((orbitals * filled) @ orbitals.T, entropy), (levels, orbitals, filled)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _fermi_sea(
    particles: int, matrix: Float[Array, "site site"], temperature: Float[Array, ""]
) -> tuple[Float[Array, "site site"], Float[Array, ""]]:
    """The density matrix and its entropy."""
    return _decompose(particles, matrix, temperature)[0]


@_fermi_sea.defjvp
def _fermi_sea_jvp(particles: int, primals: tuple, tangents: tuple) -> tuple:
    """Lindhard's formula, which stays finite at degenerate levels where that of `eigh` fails."""
    (matrix, temperature), (change, _) = primals, tangents
    result, (levels, orbitals, filled) = _decompose(particles, matrix, temperature)
    slope = -filled * (1 - filled) / temperature
    spacing = levels[:, None] - levels
    distinct = jnp.abs(spacing) > 1e-4 * temperature
    quotient = (filled[:, None] - filled) / jnp.where(distinct, spacing, 1)
    rotated = orbitals.T @ change @ orbitals
    # The chemical potential moves too, and keeps the particle number.
    chemical = slope @ jnp.diag(rotated) / jnp.where(slope.any(), slope.sum(), 1)
    shift = jnp.where(distinct, quotient, slope) * (rotated - chemical * jnp.eye(len(levels)))
    return result, (orbitals @ shift @ orbitals.T, levels @ jnp.diag(shift) / temperature)
