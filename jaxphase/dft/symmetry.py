"""Minima that break a symmetry of the potential come in sets, and the state is their mixture."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxphase.dft.problem import Problem


def symmetrised(problem: Problem, density: Float[Array, " site"]) -> Float[Array, " site"]:
    """The average over the shifts and mirrors that keep the potential."""
    length, potential, ring = problem.sites, problem.potential, problem.closed > 0
    sites, candidates = jnp.arange(length), np.arange(1, length + 1)
    rounding = 100 * jnp.finfo(potential.dtype).eps * (1 + jnp.abs(potential).max())

    def keeps(image: Int[Array, " site"]) -> Bool[Array, ""]:
        return (jnp.abs(potential[image % length] - potential) <= rounding).all()

    divisors = jnp.asarray(candidates[length % candidates == 0])
    repeats = jax.lax.map(lambda shift: keeps(sites + shift), divisors)
    period = jnp.where(ring, divisors[repeats.argmax()], length)
    cell = jax.ops.segment_sum(density, sites % period, length)
    density = cell[sites % period] * period / length

    # The potential overlaps most with its image in a mirror that keeps it.
    overlaps = jnp.fft.irfft(jnp.fft.rfft(potential - potential.mean()) ** 2, length)
    mirror = jnp.where(ring, overlaps.argmax(), length - 1) - sites
    return jnp.where(keeps(mirror), (density + density[mirror % length]) / 2, density)
