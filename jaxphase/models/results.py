"""What the solvers return."""

import dataclasses
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Inexact

from jaxphase.numerics.arrays import is_traced


def summary(values: Any) -> str:
    """A number as itself, and an array by its shape and range."""
    plain = values is None or isinstance(values, eqx.Module | tuple) or is_traced(values)
    if plain or np.size(values) == 0 or np.ndim(values) == 0:
        return str(values)
    if np.iscomplexobj(values):
        return f"<{np.shape(values)} complex>"
    return f"<{np.shape(values)} from {float(np.min(values)):.6g} to {float(np.max(values)):.6g}>"


class Summarised(eqx.Module):
    """Prints its fields in short."""

    def __repr__(self) -> str:
        fields = (f"{f.name}={summary(getattr(self, f.name))}" for f in dataclasses.fields(self))
        return f"{type(self).__name__}({', '.join(fields)})"


class GroundState(Summarised):
    """A lattice at zero temperature.

    Attributes:
        energy: The total energy, of shape `(*batch)`.
        density: ⟨nᵢ⟩, summed over spin, of shape `(*batch, sites)`.
    """

    energy: Float[Array, "*batch"]
    density: Float[Array, "*batch site"]


class ThermalState(Summarised):
    """A lattice in the canonical ensemble. The totals have the shape `(*batch, *grid)`.

    Attributes:
        free_energy: F = −T ln Z.
        energy: E = F + TS.
        entropy: S = −dF/dT.
        heat_capacity: C = T dS/dT.
        density: ⟨nᵢ⟩, summed over spin, of shape `(*batch, *grid, sites)`.
    """

    free_energy: Float[Array, "*batch_and_grid"]
    energy: Float[Array, "*batch_and_grid"]
    entropy: Float[Array, "*batch_and_grid"]
    heat_capacity: Float[Array, "*batch_and_grid"]
    density: Float[Array, "*batch_and_grid site"]


class Correlations(Summarised):
    """A ground state's correlations. Those of the spins are None for `Spinless`.

    Attributes:
        density_density: ⟨nᵢnⱼ⟩, summed over spin, of shape `(*batch, sites, sites)`.
        one_body: The one-body density matrix ⟨c†ᵢcⱼ⟩, summed over spin, or ⟨S⁺ᵢS⁻ⱼ⟩ for `XXZ`. It
            is complex if the hopping is.
        spin_spin: ⟨SᶻᵢSᶻⱼ⟩.
        density_up: ⟨nᵢ↑⟩, of shape `(*batch, sites)`.
        density_down: ⟨nᵢ↓⟩.
        double_occupancy: ⟨nᵢ↑nᵢ↓⟩.
    """

    density_density: Float[Array, "*batch site site"]
    one_body: Inexact[Array, "*batch site site"]
    spin_spin: Float[Array, "*batch site site"] | None = None
    density_up: Float[Array, "*batch site"] | None = None
    density_down: Float[Array, "*batch site"] | None = None
    double_occupancy: Float[Array, "*batch site"] | None = None
