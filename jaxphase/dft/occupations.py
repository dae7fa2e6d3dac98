"""How free fermions share out given levels, at a fixed particle number or at a fixed mean."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxphase.dft.problem import Problem, Scalar
from jaxphase.numerics.checks import full_precision

Levels = Float[Array, " level"]


class Occupations(NamedTuple):
    filled: Levels
    entropy: Scalar
    slope: Levels  # (nₖ − nₗ) / (eₖ − eₗ), in the limit of a partner l at the same level


@jax.custom_jvp
def from_fermi_level(levels: Levels, particles: Scalar) -> Levels:
    """x = level − μ, for rising levels in units of T, where 1 / (1 + eˣ) sums to `particles`."""
    count, tiny = particles.astype(int), jnp.finfo(levels.dtype).tiny ** 0.4
    above = jnp.arange(len(levels)) >= count
    # The far edges keep an empty band empty, and a full one full.
    edges = jnp.concatenate([levels[:1] - 2000, levels, levels[-1:] + 2000])

    def newton(_: Array, scaled: Levels) -> Levels:
        # ln (particles above / holes below) has a slope between ½ and 2, however wide the gap.
        rare = jax.nn.sigmoid(jnp.where(above, -scaled, scaled))
        sums, slopes = jnp.stack([rare, rare * (1 - rare)]) @ jnp.stack([above, ~above], axis=1)
        slope = jnp.maximum(jnp.sum(slopes / (sums + tiny)), 0.5)
        return scaled + jnp.log((sums[0] + tiny) / (sums[1] + tiny)) / slope

    return jax.lax.fori_loop(0, 7, newton, levels - (edges[count] + edges[count + 1]) / 2)


@from_fermi_level.defjvp
@full_precision()
def _from_fermi_level_jvp(primals: tuple, tangents: tuple) -> tuple[Levels, Levels]:
    scaled, change = from_fermi_level(*primals), tangents[0]
    # μ follows the mean of the levels, weighted by f(1 − f).
    shares = jax.nn.softmax(-jax.nn.softplus(scaled) - jax.nn.softplus(-scaled))
    return scaled, change - shares @ change


def occupy(problem: Problem, levels: Levels) -> Occupations:
    """The canonical ensemble is the grand one, projected onto its mean particle number.

    The projector is a sum over angles φ of e^{iφ(N̂ − N)}, and each term is again free.
    """
    # Measured from the last filled level, those that matter keep their digits at any T.
    origin = jax.lax.stop_gradient(levels[jnp.maximum(problem.particles.astype(int) - 1, 0)])
    scaled = from_fermi_level((levels - origin) / problem.smearing, problem.particles)
    particle, hole = jax.nn.sigmoid(-scaled), jax.nn.sigmoid(scaled)
    gains, surprise = jnp.ones(3), jnp.zeros(())
    if problem.thermal:
        # With so many angles, Hoeffding's bound puts the other numbers that pass below 1e-13.
        half = min(len(levels) + 1, math.ceil(4 * len(levels) ** 0.5)) // 2
        angles = 2 * np.pi * np.arange(half + 1) / (2 * half + 1)
        shares = jnp.where(angles > 0, 2 * problem.canonical, 1)
        phases = np.exp(1j * angles)[:, None]
        factors = hole + particle * phases
        weights = shares * jnp.exp(jnp.log(factors).sum(axis=1) - 1j * angles * problem.particles)
        total, inverse = weights.real.sum(), 1 / factors
        terms = jnp.stack([phases * inverse, inverse, phases * inverse**2])
        gains = (weights[:, None] * terms).real.sum(axis=1) / total
        surprise = jnp.log(total / shares.sum())
    filled, empty = particle * gains[0], hole * gains[1]
    entropy = filled @ jax.nn.softplus(scaled) + empty @ jax.nn.softplus(-scaled) + surprise
    return Occupations(filled, entropy, -particle * hole * gains[2] / problem.smearing)
