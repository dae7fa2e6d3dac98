"""The physical system that a functional is asked about, and the checks on it."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxphase.dft.geometry import Chain, Scalar
from jaxphase.models import Hubbard, Lattice, Spinless
from jaxphase.models.bonds import PerBond
from jaxphase.numerics.arrays import AnyArray, xp
from jaxphase.numerics.checks import finite_reals, require

SLACK = 1e-4  # per site, for users' numbers that were rounded or sampled


class System(eqx.Module):
    """With a leading axis on every array, it is a batch. It compiles once for each length."""

    chain: Chain
    potential: Float[Array, " site"]
    interaction: Scalar
    temperature: Scalar
    particles: Scalar  # of each spin
    canonical: Scalar  # 1 in the canonical ensemble, 0 in the grand-canonical one
    spins: int = eqx.field(static=True)
    thermal: bool = eqx.field(static=True)

    @staticmethod
    def batch(
        models: Lattice, potentials: AnyArray, temperatures: AnyArray | None, canonical: bool = True
    ) -> "System":
        """A system for each row of `potentials`: a ground state, unless it has a temperature."""

        def column(values: ArrayLike) -> Array:
            return xp.broadcast_to(xp.asarray(values, jnp.result_type(float)), len(potentials))

        thermal, heat = temperatures is not None, 0 if temperatures is None else temperatures
        chain = Chain(models.sites, column(models.boundary == "ring"))
        columns = column(models.interaction), column(heat), column(models.species[0])
        spins = len(models.species)
        return System(chain, xp.asarray(potentials), *columns, column(canonical), spins, thermal)

    @property
    def sites(self) -> int:
        return self.chain.sites

    def at_temperature(self, temperature: Scalar) -> "System":
        return eqx.tree_at(lambda system: system.temperature, self, temperature)


def supported(model: Any) -> Lattice:
    """`model`, if it is of the kind that functionals describe."""
    if not (isinstance(model, Spinless | Hubbard) and _is_plain(model)):
        raise TypeError(
            "functionals take a Spinless model, or a Hubbard model with as many electrons of each "
            "spin, without flux, field or per_bond couplings, on a ring or an open chain with "
            f"t = 1: got {model!r}. jp.exact solves small ones of any kind."
        )
    return model


def _is_plain(model: Spinless | Hubbard) -> bool:
    extra = set(model.couplings) - {model.symbol}
    if isinstance(model.t, np.ndarray) and model.t.ndim == 0 and model.t == 1:
        extra.remove("t")
    uniform = not extra and not isinstance(model.interaction, PerBond)
    return uniform and model.boundary is not None and len(set(model.species)) == 1


def checked_density(
    model: Lattice, density: Float[ArrayLike, "*batch site"], name: str = "density"
) -> Float[AnyArray, "*batch site"]:
    """`density` as an array, if it is N-representable: within Pauli's bounds, and summing to N."""
    values, most, number = finite_reals(density, name), len(model.species), sum(model.species)
    if values.shape[-1:] != (model.sites,):
        raise ValueError(f"{name} has shape {values.shape}, but the model has {model.sites} sites")
    fits = ((values >= -SLACK) & (values <= most + SLACK)).all(axis=-1)
    values = require(values, fits, f"{name} must lie between 0 and {most}")
    sums = abs(values.sum(axis=-1) - number) <= SLACK * model.sites
    values = require(values, sums, f"{name} must sum to the model's {number} particles")
    return xp.where(values < 0, 0, xp.where(values > most, most, values))
