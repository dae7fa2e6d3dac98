"""One question to a functional, in a form that compiles once for each length.

Only the first few diagonals of a density matrix γ or a mean field matter. Both are stored as
bands: `bands[d, i]` is the entry (i, i + d), around the ring, for one spin.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxphase.models import Lattice
from jaxphase.numerics.checks import AnyArray, array_module, rounding
from jaxphase.numerics.linear import take

Bands = Float[Array, "distance site"]
Scalar = Float[Array, ""]
Offsets = Int[np.ndarray, "*offset"] | int


class Problem(eqx.Module):
    """With a leading axis on every array, it is a batch."""

    potential: Float[Array, " site"]
    interaction: Scalar
    temperature: Scalar
    particles: Scalar  # of each spin
    closed: Scalar  # 1 on a ring, 0 on an open chain
    canonical: Scalar  # 1 if the particle number is sharp, 0 if only its mean is fixed
    guess: Scalar  # of the chemical potential, above the mean of the levels
    spins: int = eqx.field(static=True)
    thermal: bool = eqx.field(static=True)
    poles: bool = eqx.field(static=True)  # whether γ comes from a pole expansion, or from orbitals

    @property
    def sites(self) -> int:
        return self.potential.shape[-1]

    @property
    def vast(self) -> bool:
        """Whether so many orbitals lie at the Fermi energy that they cannot all be settled."""
        return self.poles and not self.thermal and self.sites > 2000

    @property
    def smearing(self) -> Scalar:
        """The temperature at which orbitals are filled.

        A ground state has one too, far below the functional's error. Without it two orbitals at
        the Fermi energy can trade their particle for ever, instead of sharing it.
        """
        least: Scalar | float = rounding() ** 0.7
        if self.poles:
            least = 1e-6 + 1e-8 * jax.lax.stop_gradient(jnp.ptp(self.potential))
        if self.thermal:
            return jnp.maximum(self.temperature, least)
        # Electrons push each other's levels much further, and their spin gap hides more heat.
        strength = jnp.minimum(self.interaction**2, 16 if self.spins == 2 else 1)
        return jax.lax.stop_gradient(1e-3 * strength + least)

    def exists(self, offsets: Offsets) -> Float[Array, "*offset site"]:
        """1 where site i + offset is on the lattice, and 0 past the ends of an open chain."""
        partners = jnp.arange(self.sites) + np.asarray(offsets)[..., None]
        return jnp.where((partners >= 0) & (partners < self.sites), 1, self.closed)

    def entries(
        self, bands: Bands, rows: Offsets, columns: Offsets
    ) -> Float[Array, "*offset site"]:
        """The entries (i + row, i + column) of a symmetric matrix; 0 if there are no such."""
        first, distance = np.minimum(rows, columns), np.abs(np.subtract(rows, columns))
        stored = distance < len(bands)
        places = (jnp.arange(self.sites) + first[..., None]) % self.sites
        values = take(bands.ravel(), (stored * distance * self.sites)[..., None] + places)
        return jnp.where(stored[..., None], self.exists(first) * values, 0)

    def heated(self, temperature: Scalar) -> "Problem":
        return eqx.tree_at(lambda problem: problem.temperature, self, temperature)

    def guessing(self, guess: Scalar) -> "Problem":
        return eqx.tree_at(lambda problem: problem.guess, self, guess)


def describable(model: Any) -> Lattice:
    """`model`, if it is of the kind that functionals describe."""
    if not isinstance(model, Lattice) or model.flux is not None or len(set(model.species)) > 1:
        raise TypeError(
            "functionals take a Spinless model, or a Hubbard model with as many electrons of each "
            f"spin, without flux: got {model!r}"
        )
    return model


def pose(
    models: Lattice,
    potentials: Float[AnyArray, "item site"],
    temperatures: Float[AnyArray, " item"] | None,
    canonical: bool = True,
    poles: bool = False,
) -> Problem:
    """A problem for each row. Without temperatures they ask for the ground state."""
    xp, dtype = array_module((models, potentials, temperatures)), jnp.result_type(float)
    heat = 0 if temperatures is None else temperatures
    number = models.species[0]
    guess = -2 * np.cos(np.pi * number / models.sites)
    scalars = models.interaction, heat, number, models.boundary == "ring", canonical, guess
    columns = (xp.broadcast_to(xp.asarray(each, dtype), len(potentials)) for each in scalars)
    static = {"spins": len(models.species), "thermal": temperatures is not None, "poles": poles}
    return Problem(potentials, *columns, **static)  # type: ignore[arg-type]
