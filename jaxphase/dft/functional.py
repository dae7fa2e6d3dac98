"""Interaction energies as functions of the Kohn-Sham density matrix γ."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from jaxphase.dft.kohn_sham import Bands
from jaxphase.dft.network import REACH, CorrelationNetwork
from jaxphase.models import Spinless
from jaxphase.numerics.checks import require


def spinless(model: Any) -> Spinless:
    """`model`, if it is of the kind that functionals describe."""
    if not isinstance(model, Spinless) or model.flux is not None:
        raise TypeError(f"functionals take a Spinless model without flux: got {model!r}")
    return model


class HartreeFock(eqx.Module):
    """The interaction to first order, with nothing learned: V Σ (nᵢnᵢ₊₁ − γᵢ,ᵢ₊₁²)."""

    reach: ClassVar[int] = 1  # the farthest diagonal of γ that the energy depends on

    def energy(self, model: Spinless, bands: Bands) -> Float[Array, ""]:
        contacts = bands[0] * jnp.roll(bands[0], -1) - bands[1] ** 2
        return model.V * jnp.sum(contacts[: model.bonds])

    def admit(self, model: Spinless) -> Spinless:
        """`model`, if this functional describes it."""
        return model


class Functional(HartreeFock):
    """Hartree-Fock plus a correlation energy learned on `model`. `train` makes one."""

    model: Spinless
    network: CorrelationNetwork = eqx.field(static=True)
    parameters: PyTree

    reach: ClassVar[int] = REACH

    def __repr__(self) -> str:
        return f"Functional(radius={self.network.radius}, trained on {self.model})"

    def energy(self, model: Spinless, bands: Bands) -> Float[Array, ""]:
        distance, place = self.network.entries()
        sites = np.arange(model.bonds)[:, None] + place - self.network.radius
        exists = (model.boundary == "ring") | ((sites >= 0) & (sites < model.sites))
        window = exists * bands.at[0].add(-0.5)[distance, sites % model.sites]
        # Correlation is of second order, and about this size a bond.
        unit = 0.02 * model.V**2
        correlation = unit * self.network.bind(self.parameters)(window).sum()
        return super().energy(model, bands) + correlation

    def admit(self, model: Spinless) -> Spinless:
        advice = "Train one for this model: jaxphase.dft.train(jaxphase.dft.sample(...), key)."
        known = self.model
        if model.boundary != known.boundary:
            raise ValueError(
                f"this functional learned boundary={known.boundary!r}, not {model.boundary!r}. "
                + advice
            )
        interaction = require(
            _not_differentiable(model.V),
            abs(model.V - known.V) <= 1e-6 * abs(known.V),
            f"this functional learned another V, on {known}. {advice}",
        )
        return model.with_interaction(interaction)


@jax.custom_jvp
def _not_differentiable(interaction: Array) -> Array:
    return interaction


@_not_differentiable.defjvp
def _refuse(primals: tuple, tangents: tuple) -> tuple:
    raise ValueError("a functional learned at a single V has no derivative in V.")
