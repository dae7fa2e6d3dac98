"""From a model and its potentials to rows that a solver takes, and back."""

import dataclasses
import functools
import math
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PyTree

from jaxphase.models.bonds import PerBond
from jaxphase.models.lattices import Coupling, Lattice, Terms, on_sites
from jaxphase.models.results import GroundState, ThermalState
from jaxphase.numerics.arrays import AnyArray, to_device, xp
from jaxphase.numerics.checks import finite_reals, require

Model = TypeVar("Model", bound=Lattice)


class Batch(NamedTuple, Generic[Model]):
    """One problem a row."""

    models: Model  # with couplings for each row
    potentials: Float[AnyArray, "item site"]  # less their offsets
    offsets: Float[Array, " item"]  # what those add to an energy
    shape: tuple[int, ...]

    @staticmethod
    def of(model: Model, potential: Float[ArrayLike, "*batch site"]) -> "Batch[Model]":
        """Check `potential`, and broadcast it with the model's couplings."""
        if not isinstance(model, Lattice):
            kind = type(model).__name__
            raise TypeError(f"the first argument must be a Spinless, Hubbard or XXZ: got {kind}")
        if isinstance(potential, PerBond):
            raise TypeError("the potential has a value for each site. per_bond is for couplings.")
        checked = on_sites(finite_reals(potential, "the potential"), model.sites, "potential")
        batch = _batch_shape(model, checked.shape[:-1])

        def by_row(leaf: AnyArray, own: int) -> AnyArray:
            last = np.shape(leaf)[np.ndim(leaf) - own :]
            leaf = xp.asarray(leaf, jnp.result_type(complex if np.iscomplexobj(leaf) else float))
            return xp.broadcast_to(leaf, batch + last).reshape(math.prod(batch), *last)

        couplings = [
            jax.tree.map(functools.partial(by_row, own=_own_axes(name, value)), value)
            for name, value in model.couplings.items()
        ]
        models = jax.tree.unflatten(jax.tree.structure(model), jax.tree.leaves(couplings))
        rows = by_row(checked, 1)
        # A large common offset would cost digits in every matrix element.
        offset = rows.min(axis=1)
        offsets = sum(model.species) * offset - (0 if model.fermions else rows.sum(axis=1) / 2)
        rows, limit = rows - offset[:, None], np.finfo(rows.dtype).eps ** -0.5
        hopping, diagonal = energy_scales(models.terms(), rows)
        rows = require(
            rows,
            (diagonal <= limit * hopping) | (hopping == 0),
            f"{model.symbol} or the range of the potential exceeds {limit:.1e} times the hopping, "
            "so rounding swamps the hopping. A lower wall keeps particles out just as well",
        )
        return Batch(models, rows, offsets, batch)

    def restore(self, rows: PyTree) -> PyTree:
        """Results with a row for each problem, in the shape that the caller gave."""
        return restore(rows, self.shape)

    def ground_state(
        self, energy: Float[Array, " item"], density: Float[Array, "item site"]
    ) -> GroundState:
        return self.restore(GroundState(energy + self.offsets, density))

    def thermal_state(self, rows: ThermalState, temperature: ArrayLike) -> ThermalState:
        """From a row for each problem and temperature, in that order."""
        shape = len(self.offsets), *temperature_grid(temperature).shape
        offsets = self.offsets.reshape(-1, *[1] * (len(shape) - 1))
        state = jax.tree.map(lambda leaf: leaf.reshape(shape + leaf.shape[1:]), rows)
        totals = jax.tree.map(lambda leaf: leaf + offsets, (state.free_energy, state.energy))
        return self.restore(dataclasses.replace(state, free_energy=totals[0], energy=totals[1]))


def energy_scales(
    terms: Terms, potentials: Float[AnyArray, "item site"]
) -> tuple[Float[AnyArray, " item"], Float[AnyArray, " item"]]:
    """The largest hopping of each problem, and the largest of its other terms."""

    def largest(*parts: AnyArray | None) -> AnyArray:
        return abs(xp.hstack([part for part in parts if part is not None])).max(axis=1, initial=0)

    hopping = xp.ones(len(potentials)) if terms.hopping is None else largest(terms.hopping)
    return hopping, largest(potentials, terms.interaction, terms.field)


def _own_axes(name: str, coupling: Coupling) -> int:
    return int(name == "field" or isinstance(coupling, PerBond))


def _batch_shape(model: Lattice, batch: tuple[int, ...]) -> tuple[int, ...]:
    for name, coupling in model.couplings.items():
        shape = np.shape(*jax.tree.leaves(coupling))
        own = shape[: len(shape) - _own_axes(name, coupling)]
        try:
            batch = np.broadcast_shapes(own, batch)
        except ValueError:
            bondwise = own == shape and name not in ("U", "flux")
            raise ValueError(
                f"{name} has the batch shape {own}, which does not broadcast against the batch "
                f"{batch}. For every {name} with every potential, use {name}[:, None]."
                + f" For a value on each bond, use jp.per_bond({name})."
                * bondwise
            ) from None
    return batch


def restore(rows: PyTree, shape: tuple[int, ...], axes: int = 1) -> PyTree:
    """JAX arrays, with `shape` in place of the leading `axes`."""
    return to_device(jax.tree.map(lambda leaf: leaf.reshape(shape + leaf.shape[axes:]), rows))


def temperature_grid(temperature: Float[ArrayLike, "*grid"]) -> Float[AnyArray, "*grid"]:
    grid = finite_reals(temperature, "the temperature")
    if grid.size == 0:
        raise ValueError("no temperature was given.")
    return require(grid, grid >= 0, "the temperature must not be negative")
