"""Compiled cores for one chunk of a batch: the minimum of a form, and how it moves."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxphase.dft.form import Form, Variable
from jaxphase.dft.problem import Bands, Problem, Scalar
from jaxphase.dft.symmetry import symmetrised
from jaxphase.numerics.batch import Chunks, chunks_for, each
from jaxphase.numerics.device import on_cpu, require_memory
from jaxphase.numerics.linear import solve_response
from jaxphase.numerics.minimise import Evaluation, minimise


class Relaxed(NamedTuple):
    variable: Variable
    bands: Bands
    free_energy: Scalar
    entropy: Scalar
    density: Float[Array, " site"]
    error: Scalar  # the largest entry of the way uphill


class Warmed(NamedTuple):
    """Derivatives of a minimum in the temperature."""

    variable: Variable
    entropy: Scalar
    error: Scalar


def chunking(problems: Problem, matrices: int = 12) -> Chunks:
    count, sites = problems.potential.shape
    item_bytes = 8 * matrices * sites**2 + 30_000 * sites
    require_memory(item_bytes, f"the Kohn-Sham matrix of {sites} sites", "Use fewer sites.")
    most = 1 + 4096 // sites**2 if on_cpu() else 4096
    return chunks_for(count, item_bytes, most)


def observe(form: Form, problem: Problem, variable: Variable) -> tuple[Array, Bands, Scalar]:
    """The way uphill, the bands and the entropy."""
    here = form.evaluate(problem, variable)
    return here.gradient, here.extras["bands"], here.extras["entropy"]


def relax(
    form: Form,
    tolerance: float,
    max_steps: int,
    problems: Problem,
    starts: Float[Array, "item distance site"] | None,
    *,
    optimizer: optax.GradientTransformation,
) -> Relaxed:
    def one(problem: Problem, start: Variable | None) -> Relaxed:
        variable, found, _ = minimise(
            functools.partial(form.evaluate, problem),
            form.start(problem) if start is None else start,
            optimizer,
            tolerance=tolerance,
            max_steps=max_steps,
        )
        bands, entropy = found.extras["bands"], found.extras["entropy"]
        density = problem.spins * symmetrised(problem, bands[0])
        return Relaxed(variable, bands, found.value, entropy, density, found.error)

    return each(one, problems, starts)


def warm(
    form: Form, tolerance: float, problems: Problem, variables: Float[Array, "item distance site"]
) -> Warmed:
    """Mixing also solves the linearised problem, and compiles far faster than GMRES does."""

    def one(problem: Problem, variable: Variable) -> Warmed:
        def heated(temperature: Scalar, variable: Variable) -> tuple:
            return observe(form, problem.heated(temperature), variable)

        _, follow = jax.linearize(heated, problem.temperature, variable)

        def residual(drift: Variable) -> Evaluation:
            push, bands, entropy = follow(jnp.ones(()), drift)
            extras = {"bands": jnp.zeros_like(bands), "entropy": entropy}
            return Evaluation(
                jnp.log(jnp.sum(push**2) + tolerance**4), push, jnp.abs(push).max(), extras
            )

        drift, found, _ = minimise(
            residual,
            jnp.zeros_like(variable),
            type(form).optimizer,
            tolerance=tolerance,
            max_steps=form.max_steps,
        )
        return Warmed(drift, found.extras["entropy"], found.error)

    return each(one, problems, variables)


def response(
    form: Form, form_change: Form, problems: Problem, changes: Problem, minima: Relaxed
) -> Relaxed:
    """How the minimum follows a small change of the problem, by keeping the way uphill at zero."""

    @jax.checkpoint  # so that nothing is computed for a derivative that goes unused
    def one(problem: Problem, change: Problem, minimum: Relaxed) -> Relaxed:
        _, follow = jax.linearize(observe, form, problem, minimum.variable)
        still = jax.tree.map(jnp.zeros_like, (form, problem, minimum.variable))
        push, *_ = follow(form_change, change, still[2])
        _, inner = jax.linearize(lambda x: observe(form, problem, x)[0], minimum.variable)
        unique = jnp.abs(problem.spins * minimum.bands[0] - minimum.density).max() < 1e-4
        shift = solve_response(inner, -push, definite=False, exists=unique)
        _, bands, entropy = follow(form_change, change, shift)
        return Relaxed(
            shift, bands, jnp.zeros(()), entropy, problem.spins * bands[0], jnp.zeros(())
        )

    def slope(problem: Problem, change: Problem, minimum: Relaxed) -> Scalar:
        """dF = n·dε − S dT, and what else moves `energy`: it needs no response."""

        def energy(form: Form, moved: Problem) -> Scalar:
            return form.energy(moved.heated(problem.temperature), minimum.bands)

        _, explicit = jax.jvp(energy, (form, problem), (form_change, change))
        return explicit + minimum.density @ change.potential - minimum.entropy * change.temperature

    items = problems, changes, minima
    return each(one, *items)._replace(free_energy=each(slope, *items))
