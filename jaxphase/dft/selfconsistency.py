"""Compiled minimisation of a functional over density matrices, for one chunk of a batch."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxphase.dft.functional import HartreeFock
from jaxphase.dft.kohn_sham import Bands, fill
from jaxphase.dft.mixing import anderson
from jaxphase.models import Spinless
from jaxphase.numerics.batch import Chunks, chunks_for, each
from jaxphase.numerics.device import on_cpu, require_memory
from jaxphase.numerics.linear import solve_response
from jaxphase.numerics.minimise import Evaluation, minimise

MIXER = anderson()


class Relaxed(NamedTuple):
    field: Float[Array, "item distance site"]
    energy: Float[Array, " item"]
    density: Float[Array, "item site"]
    error: Float[Array, " item"]  # the largest mismatch in the field


def chunking(sites: int, count: int) -> Chunks:
    item_bytes = 100 * sites**2 + 30_000 * sites
    require_memory(item_bytes, f"the Kohn-Sham matrix of {sites} sites", "Use fewer sites.")
    most = 1 + 4096 // sites**2 if on_cpu() else 4096
    return chunks_for(count, item_bytes, most)


def evaluate(
    functional: HartreeFock, model: Spinless, potential: Float[Array, " site"], field: Bands
) -> Evaluation:
    """The energy of the density matrix that `field` gives, and the way to lower it.

    The true gradient is −χ (field − ∂E_int/∂γ), where the response −χ is positive. So the
    bracket alone also points uphill, and is far better conditioned.
    """
    bands, bare = fill(model, potential, field)
    interaction, wanted = jax.value_and_grad(functional.energy, argnums=1)(model, bands)
    mismatch = field - wanted
    return Evaluation(bare + interaction, mismatch, jnp.abs(mismatch).max(), {"bands": bands})


def relax(
    functional: HartreeFock,
    tolerance: float,
    max_steps: int,
    models: Spinless,
    potentials: Float[Array, "item site"],
    fields: Float[Array, "item distance site"],
    *,
    optimizer: optax.GradientTransformation,
) -> Relaxed:
    """Lower each energy from its field, until the field is the one that its own γ asks for."""

    def one(model: Spinless, potential: Array, start: Bands) -> Relaxed:
        field, found, _ = minimise(
            lambda field: evaluate(functional, model, potential, field),
            start,
            optimizer,
            tolerance=tolerance,
            max_steps=max_steps,
        )
        density = _symmetrised(model, potential, found.extras["bands"][0])
        return Relaxed(field, found.value, density, found.error)

    return each(one, models, potentials, fields)


def _symmetrised(
    model: Spinless, potential: Float[Array, " site"], density: Float[Array, " site"]
) -> Float[Array, " site"]:
    """The average over the shifts and mirrors that keep the potential, whose minima are equal."""
    sites = jnp.arange(model.sites)
    shifts = sites[:, None] if model.boundary == "ring" else 0
    images = jnp.vstack([sites + shifts, sites[::-1] + shifts]) % model.sites
    rounding = 100 * jnp.finfo(potential.dtype).eps * (1 + potential.max())
    keeps = (jnp.abs(potential[images] - potential) <= rounding).all(axis=1)
    return keeps @ density[images] / keeps.sum()


def response(
    functional: HartreeFock,
    functional_change: HartreeFock,
    problems: tuple[Spinless, Float[Array, "item site"]],
    changes: tuple[Spinless, Float[Array, "item site"]],
    minima: Relaxed,
) -> Relaxed:
    """How the minimum follows a small change of the problem, by keeping the mismatch at zero."""

    def one(problem: tuple[Spinless, Array], change: tuple, minimum: Relaxed) -> Relaxed:
        field = minimum.field
        primals, tangents = (functional, *problem), (functional_change, *change)
        here, direct = jax.jvp(functools.partial(evaluate, field=field), primals, tangents)
        _, follow = jax.linearize(functools.partial(evaluate, *primals), field)
        unique = jnp.abs(here.extras["bands"][0] - minimum.density).max() < 1e-4
        shift = solve_response(
            lambda f: follow(f).gradient, -direct.gradient, definite=False, exists=unique
        )
        density = direct.extras["bands"][0] + follow(shift).extras["bands"][0]

        def at_fixed_bands(functional: HartreeFock, model: Spinless, potential: Array) -> Array:
            return potential @ minimum.density + functional.energy(model, here.extras["bands"])

        _, energy = jax.jvp(at_fixed_bands, primals, tangents)
        return Relaxed(shift, energy, density, jnp.zeros(()))

    return each(one, problems, changes, minima)
