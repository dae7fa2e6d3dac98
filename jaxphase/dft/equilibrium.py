"""Compiled cores for one chunk of a batch: the minimum of a form, and how it moves."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxphase.dft.form import Form, Variable
from jaxphase.dft.mixing import local_anderson
from jaxphase.dft.problem import Bands, Problem, Scalar
from jaxphase.dft.symmetry import symmetrised
from jaxphase.numerics.batch import Chunks, chunks_for
from jaxphase.numerics.device import on_cpu, require_memory
from jaxphase.numerics.linear import solve_response
from jaxphase.numerics.mapping import each, each_tangent
from jaxphase.numerics.minimise import Evaluation, Progress, minimise

_LOCAL = local_anderson()


class Relaxed(NamedTuple):
    variable: Variable
    bands: Bands
    free_energy: Scalar
    entropy: Scalar
    density: Float[Array, " site"]
    guess: Scalar
    error: Scalar  # the largest entry of the way uphill


class Warmed(NamedTuple):
    """Derivatives of a minimum in the temperature."""

    variable: Variable
    entropy: Scalar
    error: Scalar


def chunking(problems: Problem, matrices: int = 12) -> Chunks:
    """For a job that holds so many `matrices` of the lattice's size, if it has orbitals."""
    count, sites = problems.potential.shape
    item_bytes = 7000 * sites if problems.poles else 8 * matrices * sites**2 + 30_000 * sites
    require_memory(item_bytes, f"a functional on {sites:,} sites", "Use fewer sites.")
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
    *,
    optimizer: optax.GradientTransformation | None = None,
) -> Relaxed:
    return advance(form, tolerance, max_steps, None, problems, None, optimizer=optimizer)[0]


def advance(
    form: Form,
    tolerance: float,
    max_steps: int,
    pause_after: int | None,
    problems: Problem,
    progress: Progress | None,
    *,
    optimizer: optax.GradientTransformation | None,
) -> tuple[Relaxed, Progress]:
    """`relax`, in instalments."""

    def one(problem: Problem, progress: Progress | None) -> tuple[Relaxed, Progress]:
        def objective(variable: Variable, guess: Scalar) -> Evaluation:
            here = form.evaluate(problem.guessing(guess), variable)
            here.extras["free_energy"] = here.value
            if not problem.vast:
                return here
            # The second term counts the parts of the field that move nothing, such as its mean.
            return here._replace(
                value=here.value / problem.sites + 1e-3 * jnp.mean(here.gradient**2)
            )

        progress = minimise(
            objective,
            form.start(problem),
            optimizer or (_LOCAL if problem.vast else type(form).optimizer),
            tolerance=tolerance,
            max_steps=max_steps,
            patience=10 if problem.vast else None,
            hint=problem.guess,
            resume=progress,
            pause_after=pause_after,
        )
        variable, found, steps = progress.best
        # There it is enough that the energy a site has stopped falling, and nearly all is settled.
        settled = problem.vast & (steps < max_steps) & (jnp.abs(found.gradient).mean() < 3e-3)
        bands, free_energy, entropy, guess = (
            found.extras[name] for name in ("bands", "free_energy", "entropy", "hint")
        )
        density = problem.spins * symmetrised(problem, bands[0])
        error = jnp.where(settled, 0, found.error)
        return Relaxed(variable, bands, free_energy, entropy, density, guess, error), progress

    return each(one, problems, progress)


def warm(form: Form, tolerance: float, problems: Problem, minima: Relaxed) -> Warmed:
    """Mixing also solves the linearised problem, and compiles far faster than GMRES does."""

    def one(problem: Problem, minimum: Relaxed) -> Warmed:
        problem, variable = problem.guessing(minimum.guess), minimum.variable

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
        ).best
        return Warmed(drift, found.extras["entropy"], found.error)

    return each(one, problems, minima)


def response(
    form: Form, form_change: Form, problems: Problem, changes: Problem, minima: Relaxed
) -> Relaxed:
    """How the minimum follows a small change of the problem, by keeping the way uphill at zero."""

    def one(problem: Problem, change: Problem, minimum: Relaxed) -> Relaxed:
        problem, variable = problem.guessing(minimum.guess), minimum.variable
        _, follow = jax.linearize(observe, form, problem, variable)
        push, *_ = follow(form_change, change, jnp.zeros_like(variable))
        _, inner = jax.linearize(lambda variable: observe(form, problem, variable)[0], variable)
        unique = jnp.abs(problem.spins * minimum.bands[0] - minimum.density).max() < 1e-4
        shift = solve_response(inner, -push, definite=False, exists=unique)
        _, bands, entropy = follow(form_change, change, shift)
        zero = jnp.zeros(())
        return Relaxed(shift, bands, zero, entropy, problem.spins * bands[0], zero, zero)

    def slope(problem: Problem, change: Problem, minimum: Relaxed) -> Scalar:
        """dF = n·dε − S dT, and what else moves `energy`: it needs no response."""

        def energy(form: Form, moved: Problem) -> Scalar:
            return form.energy(moved.heated(problem.temperature), minimum.bands)

        _, explicit = jax.jvp(energy, (form, problem), (form_change, change))
        return explicit + minimum.density @ change.potential - minimum.entropy * change.temperature

    items = problems, changes, minima
    return each_tangent(one, *items)._replace(free_energy=each(slope, *items))
