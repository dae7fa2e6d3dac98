"""What training gives: a form, with what it learned and how well."""

from typing import Any

import equinox as eqx
import flax.traverse_util
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from jaxphase import store
from jaxphase.dft.data import occupations
from jaxphase.dft.equilibrium import chunking
from jaxphase.dft.kohn_sham import MeanField
from jaxphase.dft.methods import Method, fit_for_poles, takes_poles
from jaxphase.dft.orbital_free import OrbitalFree
from jaxphase.dft.problem import Problem, describable, pose
from jaxphase.dft.scope import Scope
from jaxphase.models import Batch, Lattice, ThermalState, temperature_grid
from jaxphase.numerics.batch import batch_map
from jaxphase.numerics.checks import (
    array_module,
)


class Learned(eqx.Module):
    """`errors` are mean absolute ones on held-out examples, with totals divided by the sites."""

    form: Any
    scope: Scope = eqx.field(static=True)
    errors: dict[str, float]

    def __repr__(self) -> str:
        radius = "non-local" if self.scope.sites else f"radius {self.form.radius}"
        errors = ", ".join(f"{name} {error:.1e}" for name, error in self.errors.items())
        return f"{type(self).__name__}({self.form.kind}, {radius}; {self.scope}; errors: {errors})"

    def save(self, path: store.PathLike) -> None:
        """Write it for `jaxphase.dft.load`."""
        network = self.form.network
        header = {
            "form": self.form.kind,
            "view": {name: size for name, size in vars(self.form).items() if name != "network"},
            "widths": network.perceptron.widths,
            "scope": self.scope._asdict(),
            "errors": {name: float(error) for name, error in self.errors.items()},
        }
        arrays = flax.traverse_util.flatten_dict(network.parameters, sep="/")
        store.save(path, "functional", header, arrays | {"centre": network.centre})

    def pose(
        self,
        model: Lattice,
        potential: Float[ArrayLike, "*batch site"],
        temperature: Float[ArrayLike, "*grid"] | None,
        extrapolate: bool,
        method: Method,
    ) -> tuple[Batch, Problem]:
        """A problem for each potential and temperature, if they are within its scope."""
        grid = None if temperature is None else temperature_grid(temperature)
        # Without interaction a Kohn-Sham functional is exact, whatever it learned.
        exact = (describable(model).interaction == 0) & isinstance(self.form, MeanField)
        model, grid = self.scope.admit(model, grid, exact | bool(extrapolate))
        batch = Batch.of(model, potential)
        poles = takes_poles(batch, grid is not None, method) and isinstance(self.form, MeanField)
        batch = fit_for_poles(batch) if poles else batch
        if grid is None:
            return batch, pose(batch.models, batch.potentials, None, poles=poles)
        xp = array_module((batch, grid))
        models, rows = jax.tree.map(lambda leaf: xp.repeat(leaf, grid.size, axis=0), batch[:2])
        return batch, pose(models, rows, xp.tile(grid.ravel(), len(batch.offsets)), poles=poles)


class Functional(Learned):
    """A free energy for `ground_state` or `thermal_state` to minimise. `train` makes one."""

    def universal(
        self,
        model: Lattice,
        density: Float[ArrayLike, "*batch site"],
        temperature: Float[ArrayLike, "*batch"] | None = None,
        *,
        extrapolate: bool = False,
    ) -> Float[Array, "*batch"]:
        """F[n], or g[n; T], of an orbital-free functional: its free energy less Σ εᵢnᵢ."""
        if not isinstance(self.form, OrbitalFree):
            raise TypeError("only kind='orbital-free' gives an energy from the density alone")
        return _at_density(self, _universal, model, density, temperature, extrapolate)


class HartreeFock(Functional):
    """The interaction to first order, with nothing learned, for any model and temperature."""

    def __init__(self) -> None:
        self.form, self.scope, self.errors = MeanField(), Scope(), {}

    def __repr__(self) -> str:
        return "HartreeFock()"

    def save(self, path: store.PathLike) -> None:
        raise TypeError("HartreeFock() has learned nothing that could be saved")


class ThermalMaps(Learned):
    """From a ground state's density to its thermal state. `train(kind="maps")` makes them."""

    def __call__(
        self,
        model: Lattice,
        density: Float[ArrayLike, "*batch site"],
        temperature: Float[ArrayLike, "*batch"],
        *,
        extrapolate: bool = False,
    ) -> ThermalState:
        """A density fixes its potential only up to a shift: energies are for one of zero mean."""
        return _at_density(self, _mapped, model, density, temperature, extrapolate)


def _universal(form: OrbitalFree, problems: Problem, densities: Array) -> Array:
    return jax.vmap(form.energy)(problems, densities[:, None] / problems.spins)


def _mapped(form: Any, problems: Problem, densities: Array) -> ThermalState:
    return jax.vmap(form)(problems, densities)


def _at_density(
    learned: Learned,
    core: Any,
    model: Lattice,
    density: ArrayLike,
    temperature: ArrayLike | None,
    extrapolate: bool,
) -> Any:
    """`core` on each density. Here a temperature belongs to a density, and broadcasts with it."""
    heat = None if temperature is None else temperature_grid(temperature)
    model, heat = learned.scope.admit(describable(model), heat, bool(extrapolate))
    checked = occupations(model, density)
    xp = array_module((model, checked, heat))
    shape = jnp.broadcast_shapes(checked.shape[:-1], jnp.shape(0 if heat is None else heat))
    batch = Batch.of(model, xp.zeros((*shape, model.sites)))
    rows = xp.broadcast_to(checked, (*batch.shape, model.sites)).reshape(-1, model.sites)
    heats = None if heat is None else xp.broadcast_to(heat, batch.shape).ravel()
    problems = pose(batch.models, batch.potentials, heats)
    return batch.restore(batch_map(core, (learned.form,), (problems, rows), chunking(problems, 0)))
