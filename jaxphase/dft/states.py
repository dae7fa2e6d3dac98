"""Ground and thermal states from a functional, with implicit derivatives."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import ArrayLike, Float

from jaxphase.dft import shipped
from jaxphase.dft.equilibrium import Relaxed, Warmed, chunking, response, warm
from jaxphase.dft.form import Form
from jaxphase.dft.functional import Functional
from jaxphase.dft.instalments import relax_batch
from jaxphase.dft.methods import Method
from jaxphase.dft.problem import Problem
from jaxphase.models import GroundState, Lattice, ThermalState
from jaxphase.numerics.batch import batch_map
from jaxphase.numerics.checks import ConvergenceError, is_traced, require, rounding, whole_number
from jaxphase.numerics.mapping import fold_vmap


class _Settings(NamedTuple):
    optimizer: optax.GradientTransformation | None
    tolerance: float
    max_steps: int


def ground_state(
    model: Lattice,
    potential: Float[ArrayLike, "*batch site"],
    *,
    functional: Functional | None = None,
    extrapolate: bool = False,
    method: Method = "auto",
    optimizer: optax.GradientTransformation | None = None,
    tolerance: float | None = None,
    max_steps: int | None = None,
) -> GroundState:
    """The minimum of a functional in each potential: by default the one that ships.

    `functional` may come from `train` or `load`, or be `HartreeFock()`. With `extrapolate` it is
    also used beyond the interactions, fillings and temperatures that it learned. Long lattices
    take the `method` "poles", whose cost is linear, instead of "dense" diagonalisation.

    `optimizer` runs until no entry of the mean field, or of an orbital-free gradient, is more
    than `tolerance` (1e-8 in double precision) off. The default is Anderson mixing.

    >>> import jaxphase as jp
    >>> ring = jp.Spinless(sites=6, particles=3, V=1.0)
    >>> eps = [0.5, -1, 2, 0, -1.5, 0]
    >>> print([f"{solver.ground_state(ring, eps).energy:.2f}" for solver in (jp.dft, jp.exact)])
    ['-3.95', '-3.95']
    """
    functional = shipped.default(model, thermal=False) if functional is None else functional
    settings = _settings(functional, optimizer, tolerance, max_steps)
    batch, problems = functional.pose(model, potential, None, extrapolate, method)
    relaxed = _relax(settings, functional.form, problems)
    return batch.ground_state(relaxed.free_energy, relaxed.density)


def thermal_state(
    model: Lattice,
    potential: Float[ArrayLike, "*batch site"],
    temperature: Float[ArrayLike, "*grid"],
    *,
    functional: Functional | None = None,
    extrapolate: bool = False,
    method: Method = "auto",
    optimizer: optax.GradientTransformation | None = None,
    tolerance: float | None = None,
    max_steps: int | None = None,
) -> ThermalState:
    """The canonical ensemble in each potential, at each temperature. See `ground_state`.

    The entropy is −dF/dT of the minimised free energy, and the heat capacity T dS/dT. A functional
    that learned a single temperature has neither, nor the energy: they are None.
    """
    functional = shipped.default(model, thermal=True) if functional is None else functional
    settings = _settings(functional, optimizer, tolerance, max_steps)
    batch, problems = functional.pose(model, potential, temperature, extrapolate, method)
    relaxed = _relax(settings, functional.form, problems)
    free_energy, entropy, heat = relaxed.free_energy, relaxed.entropy, problems.temperature
    caloric: tuple[Any, Any, Any] = None, None, None
    if functional.scope.spans_temperatures:
        warmed = _warm(settings.tolerance, functional.form, problems, relaxed)
        caloric = free_energy + heat * entropy, entropy, heat * warmed.entropy
    return batch.thermal_state(ThermalState(free_energy, *caloric, relaxed.density), temperature)


def _settings(
    functional: Functional,
    optimizer: optax.GradientTransformation | None,
    tolerance: float | None,
    max_steps: int | None,
) -> _Settings:
    if not isinstance(functional, Functional):
        raise TypeError(
            "functional must be one from dft.train or dft.load, or dft.HartreeFock(): "
            f"got {functional!r}"
        )
    form = type(functional.form)
    return _Settings(
        optimizer,
        max(1e-8, 300 * rounding()) if tolerance is None else tolerance,
        whole_number(form.max_steps if max_steps is None else max_steps, "max_steps", least=1),
    )


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _relax(settings: _Settings, form: Form, problems: Problem) -> Relaxed:
    return fold_vmap(functools.partial(_minimise, settings), problems, shared=(form,))


def _minimise(settings: _Settings, form: Form, problems: Problem) -> Relaxed:
    relaxed = relax_batch(form, problems, *settings)
    message = (
        f"the minimisation did not reach tolerance={settings.tolerance:g} in "
        f"max_steps={settings.max_steps}. Raise either, or try another optimizer"
    )
    converged = relaxed.error <= settings.tolerance
    concrete = problems.spins == 1 and not is_traced(converged)
    if concrete and (~converged & (problems.interaction < -1.5)).any():
        message += "; below V = −1.5 there may be no sound minimum"
    return require(relaxed, converged, message, ConvergenceError)


@_relax.defjvp
def _relax_jvp(settings: _Settings, primals: tuple, tangents: tuple) -> tuple[Relaxed, Relaxed]:
    relaxed = _relax(settings, *primals)
    return relaxed, _response(primals, tangents, relaxed)


def _response(primals: tuple, tangents: tuple, relaxed: Relaxed) -> Relaxed:
    shared, items = (primals[0], tangents[0]), (primals[1], tangents[1], relaxed)
    return batch_map(response, shared, items, chunking(primals[1]))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _warm(tolerance: float, form: Form, problems: Problem, relaxed: Relaxed) -> Warmed:
    def run(form: Form, problems: Problem, relaxed: Relaxed) -> Warmed:
        items, chunks = (problems, relaxed), chunking(problems)
        warmed = batch_map(warm, (form, tolerance), items, chunks, label="heat capacities")
        message = "the heat capacity did not converge: the state is too near an instability"
        return require(warmed, warmed.error <= tolerance, message, ConvergenceError)

    return fold_vmap(run, problems, relaxed, shared=(form,))


@_warm.defjvp
def _warm_jvp(tolerance: float, primals: tuple, tangents: tuple) -> tuple[Warmed, Warmed]:
    """The response differs between two close temperatures by what this needs, to about 1e-8.

    Differentiating it instead would take a second derivative of degenerate orbitals.
    """
    form, problems, relaxed = primals
    warmed = _warm(tolerance, *primals)
    step = jax.lax.stop_gradient(rounding() ** 0.25 * (problems.temperature + 1e-3))

    def nearby(step: jax.Array) -> Relaxed:
        moved = relaxed._replace(variable=relaxed.variable + step[:, None, None] * warmed.variable)
        return _response((form, problems.heated(problems.temperature + step)), tangents, moved)

    above, below = nearby(step), nearby(-step)
    variable = (above.variable - below.variable) / (2 * step[:, None, None])
    entropy = (above.entropy - below.entropy) / (2 * step)
    return warmed, Warmed(variable, entropy, jnp.zeros_like(step))
