"""The Kohn-Sham form for ground states of electrons, in which the two spins may differ.

Repulsion holds electrons apart one by one, which orbitals filled in pairs cannot show. The
polarisation is only a means to that: the true state has none, and none is reported.
"""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxphase.dft.form import Shape
from jaxphase.dft.kohn_sham import KohnSham
from jaxphase.dft.problem import Bands, Problem, Scalar

_EXCHANGE = 0.8  # of Hartree-Fock's gain from polarising, for training to set out from


class Polarised(KohnSham):
    """Three bands hold the mean over the spins, and three more half their difference."""

    kind: ClassVar = "spin-polarised kohn-sham"

    def shape(self, thermal: bool) -> Shape:
        return Shape(2 * super().shape(thermal).entries, 3)

    def start(self, problem: Problem) -> Bands:
        """Spins alternate along the electrons, placed as spinless fermions would be."""
        noise, number = super().start(problem), 2 * problem.particles
        holes = number > problem.sites
        lone = dataclasses.replace(
            problem, particles=jnp.minimum(number, 2 * problem.sites - number)
        )
        hamiltonian = noise.at[0].set(jnp.where(holes, -0.7, 0.7) * problem.potential).at[1].set(-2)
        density = super().sea(lone, hamiltonian)[0][0]
        phase = np.pi * (jnp.cumsum(density) - density / 2)
        # A ring has no end to count from, so its electrons are centred where the density peaks.
        centre = jnp.angle(density**2 @ jnp.exp(2j * phase)) / 2
        wave = density * jnp.cos(phase - jnp.where(problem.closed, centre, np.pi / 2))
        return jnp.concatenate([noise, noise.at[0].add(0.3 * problem.interaction * wave)])

    def sea(self, problem: Problem, hamiltonian: Bands) -> tuple[Bands, Scalar, Scalar]:
        fill, (mean, split) = super().sea, jnp.split(hamiltonian, 2)
        spins = jnp.stack([mean + split, mean - split])
        (up, down), entropy, guess = jax.lax.map(lambda own: fill(problem, own), spins)
        return jnp.concatenate([up + down, up - down]) / 2, entropy.mean(), guess.mean()

    def energy(self, problem: Problem, bands: Bands) -> Scalar:
        return super().energy(problem, bands) - _EXCHANGE * problem.interaction * jnp.sum(
            bands[3] ** 2
        )

    def finite_size(self, problem: Problem, bands: Bands) -> Float[Array, " output"]:
        """An end pairs up spins far beyond any window, and a closed shell binds a short ring."""
        inverse, shell = 3 / (problem.particles + 1e-2), problem.particles % 2
        return jnp.array(
            [1, (1 - problem.closed) * inverse**1.5, problem.closed * shell * inverse**2]
        )

    def images(self, problem: Problem, bands: Bands) -> list[Float[Array, "entry site"]]:
        """Mirrored or not, and with the spins exchanged or not."""
        charges, spins = (
            super().images(problem, bands[:3])[:2],
            self.windows(problem, 5 * bands[3:]),
        )
        return [
            jnp.vstack([charge, sign * spin])
            for charge, spin in zip(charges, spins, strict=True)
            for sign in (1, -1)
        ]
