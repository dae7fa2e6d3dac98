"""Functionals and maps that read the density alone, as Nelson, Tiwari and Sanvito's do."""

from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxphase.dft.form import Form, Shape, Variable
from jaxphase.dft.mixing import anderson
from jaxphase.dft.network import Network
from jaxphase.dft.occupations import from_fermi_level
from jaxphase.dft.problem import Bands, Problem, Scalar
from jaxphase.models import ThermalState
from jaxphase.numerics.checks import rounding
from jaxphase.numerics.minimise import Evaluation

Density = Float[Array, " site"]


class OrbitalFree(Form):
    """F[n] = Σᵢ W(nᵢ₋ₐ … nᵢ₊ₐ), with a = `radius`. Its only band is the density.

    The variable is an angle x for each site, with n = ½ (1 − sin 2x). No step can then leave
    0 ≤ n ≤ 1, and the kinetic energy is about as stiff at every density.
    """

    network: Network
    radius: int = eqx.field(static=True)

    kind: ClassVar = "orbital-free"
    optimizer: ClassVar = anderson(0.15)
    max_steps: ClassVar = 50_000

    def shape(self, thermal: bool) -> Shape:
        return Shape(2 * (2 * self.radius + 1), 1)

    def start(self, problem: Problem) -> Variable:
        angle = jnp.arcsin(1 - 2 * problem.particles / problem.sites) / 2
        return jnp.full((1, problem.sites), angle)

    def energy(self, problem: Problem, bands: Bands) -> Scalar:
        (density,) = bands
        spread = _spread(density)
        learned = self.network(problem, _images(problem, density, self.radius, (1, -1)))[:, 0]
        if problem.thermal:
            mixing = jax.scipy.special.entr(jnp.stack([density, 1 - density]) + rounding() ** 2)
            symmetric = learned - problem.temperature * mixing.sum(axis=0)
        else:
            symmetric = learned - spread
        # The part of the interaction that tells particles from holes is linear in the density.
        bonds = (problem.exists(-1) + problem.exists(1)) / 2
        linear = (density - 0.25) * (1 if problem.spins == 2 else bonds)
        return problem.spins * symmetric.sum() + problem.interaction * linear.sum()

    def evaluate(self, problem: Problem, angles: Variable) -> Evaluation:
        def place(angles: Variable) -> tuple[Bands, Scalar]:
            rough = 0.5 - (0.5 - rounding() ** 0.6) * jnp.sin(2 * angles[0])
            # Zero at the minimum, this pins the direction that normalising leaves free.
            gauge = (rough.sum() - problem.particles) ** 2 / problem.sites
            return _normalised(problem, jnp.log((1 - rough) / rough))[None], gauge

        (bands, gauge), pull_back = jax.vjp(place, angles)
        energy, slope, entropy = self.slopes(problem, bands)
        (gradient,) = pull_back((slope + problem.spins * problem.potential, jnp.ones(())))
        value = energy + problem.spins * problem.potential @ bands[0] + gauge
        extras = {"bands": bands, "entropy": entropy, "hint": problem.guess}
        return Evaluation(value, gradient, jnp.abs(gradient).max(), extras)


class Maps(eqx.Module):
    """The thermal state as a sum over windows of the ground state's density."""

    network: Network
    radius: int = eqx.field(static=True)

    kind: ClassVar = "maps"

    def shape(self, thermal: bool) -> Shape:
        return Shape(2 * (2 * self.radius + 1) + 1, 4)

    def __call__(self, problem: Problem, density: Density) -> ThermalState:
        # The potential has zero mean, which ties the energy to the filling as well.
        filling = jnp.full((1, problem.sites), 3 * (problem.particles / problem.sites - 0.5))
        images = _images(problem, density / problem.spins, self.radius, (1,))
        outputs = self.network(problem, [jnp.vstack([image, filling]) for image in images])
        energy, entropy, heat_capacity = outputs[:, :3].sum(axis=0)
        warm = problem.spins * _normalised(problem, outputs[:, 3])
        free_energy = energy - problem.temperature * entropy
        return ThermalState(free_energy, energy, entropy, heat_capacity, warm)


def _spread(density: Density) -> Density:
    """√(n(1 − n)), to which the kinetic energy is proportional where n is near 0 or 1."""
    return jnp.sqrt(density * (1 - density) + rounding())


def _images(
    problem: Problem, density: Density, radius: int, signs: tuple[int, ...]
) -> list[Float[Array, "entry site"]]:
    """Each site's window, mirrored or not. A sign of −1 exchanges particles with holes."""
    offsets = np.arange(-radius, radius + 1)
    excess = problem.entries(3 * (density[None] - 0.5), offsets, offsets)
    # At a finite temperature nothing has an infinite slope but the entropy of mixing.
    spread = 2 * density * (1 - density) if problem.thermal else _spread(density)
    spread = 6 * (problem.entries(spread[None], offsets, offsets) - 0.4)
    return [jnp.vstack([sign * excess[::way], spread[::way]]) for sign in signs for way in (1, -1)]


def _normalised(problem: Problem, levels: Float[Array, " site"]) -> Density:
    """1 / (1 + e^(level − μ)), with the μ that gives the particle number."""
    ordered = jnp.sort(levels)
    chemical = ordered[0] - from_fermi_level(ordered, problem.particles)[0]
    return jax.nn.sigmoid(chemical - levels)
