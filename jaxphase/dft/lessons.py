"""What each kind of form is taught from a set of examples, and how it is marked."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxphase.dft.data import Examples
from jaxphase.dft.equilibrium import Relaxed, chunking, observe, relax
from jaxphase.dft.form import Form
from jaxphase.dft.kohn_sham import KohnSham
from jaxphase.dft.orbital_free import Maps, OrbitalFree
from jaxphase.dft.polarised import Polarised
from jaxphase.dft.problem import Bands, Problem, Scalar, pose
from jaxphase.numerics.batch import batch_map
from jaxphase.numerics.checks import AnyArray
from jaxphase.numerics.mapping import each

Density = Float[Array, " site"]

_TOTALS_WEIGHT = 0.5  # of the energy and the entropy a site, against the density
# On a small ring γ at two sites' distance also tells that the ring is small, and a network that
# leans on it transfers badly. This is the price of the field that it puts there.
_RANGE_PENALTY = 0.6  # over the square of the length
_SLOPE_WEIGHT = 0.2  # of an orbital-free functional's slope, against its energy a site


class Solved(NamedTuple):
    """An example, for a potential of zero mean. What is not known is zero."""

    problem: Problem
    energy: Float[AnyArray, ""]
    density: Float[AnyArray, " site"]
    entropy: Float[AnyArray, ""]
    knows_entropy: Float[AnyArray, ""]
    heat_capacity: Float[AnyArray, ""]
    ground_density: Float[AnyArray, " site"]

    @staticmethod
    def of(part: Examples) -> "Solved":
        offset = part.potential.mean(axis=1)
        potential, blank = part.potential - offset[:, None], np.zeros_like(offset)
        return Solved(
            pose(part.model, potential, part.temperature, canonical=not part.grand),
            part.energy - offset * sum(part.model.species),
            part.density,
            blank if part.entropy is None else part.entropy,
            blank + (part.entropy is not None),
            blank if part.heat_capacity is None else part.heat_capacity,
            part.density if part.ground_density is None else part.ground_density,
        )


class Linearised(NamedTuple):
    """An example about a Kohn-Sham form's present minimum.

    Until the next round nothing is diagonalised: the energy is stationary, and the rest follows
    the field by linear response.
    """

    problem: Problem
    field: Bands
    bands: Bands
    energy: Scalar  # what the form should give for these bands
    entropy: Scalar  # likewise
    knows_entropy: Scalar
    shortfall: Density  # the exact density less the present one
    response: Float[Array, "site+1 distance site"]  # of the density and entropy, self-consistent


def _minimise(form: Form, problems: Problem, tolerance: float, steps: int) -> Relaxed:
    return batch_map(relax, (form, tolerance, steps), (problems,), chunking(problems))


def _linearise(form: KohnSham, solved: Solved) -> Linearised:
    # Always from the usual start, so that a false minimum that users would reach is unlearned.
    # The linear response covers what a rough minimisation leaves.
    minima = _minimise(form, solved.problem, 1e-4, 50)
    chunks = chunking(solved.problem, matrices=12 * solved.problem.sites)
    return batch_map(_responses, (form,), (solved, minima), chunks)


def _responses(form: KohnSham, solved: Solved, minima: Relaxed) -> Linearised:
    def one(example: Solved, minimum: Relaxed) -> Linearised:
        problem, field, bands = example.problem, minimum.variable, minimum.bands
        mismatch, moved, entropy = jax.jacfwd(functools.partial(observe, form, problem))(field)
        observed = jnp.concatenate([problem.spins * moved[0], entropy[None]]).reshape(
            -1, field.size
        )
        # Dyson's equation: a change of the field moves γ, which feeds back into the field.
        response = jnp.linalg.solve(mismatch.reshape(field.size, -1).T, observed.T).T
        energy, _, added = form.slopes(problem, bands)
        return Linearised(
            problem,
            field,
            bands,
            example.energy - minimum.free_energy + energy,
            example.entropy - minimum.entropy + added,
            example.knows_entropy,
            example.density - problem.spins * bands[0],
            response.reshape(-1, *field.shape),
        )

    return each(one, solved, minima)


def _error_at_minimum(form: KohnSham, example: Linearised) -> Scalar:
    problem = example.problem
    energy, field, entropy = form.slopes(problem, example.bands)
    field /= problem.spins
    moved = jnp.sum(example.response * (field - example.field), axis=(1, 2))
    # Near an instability the response is huge and far from linear, so it is held back.
    softness = jnp.maximum(1, jnp.sum(example.response[:-1] ** 2) / problem.sites)
    totals = (energy - example.energy) ** 2
    if problem.thermal:
        totals += example.knows_entropy * (moved[-1] + entropy - example.entropy) ** 2
    squared = (
        jnp.mean((moved[:-1] - example.shortfall) ** 2) / softness
        + totals * (_TOTALS_WEIGHT / problem.sites) ** 2
        + problem.closed * jnp.mean((_RANGE_PENALTY / problem.sites**2 * field[2]) ** 2)
    )
    # Errors grow as the interaction's square, and the strongest would drown out the rest.
    return squared / (1 + (problem.interaction / problem.spins) ** 2) ** 2


def _error_at_density(form: OrbitalFree, example: Solved) -> Scalar:
    """Of the value, and of the slope, which at the minimum is μ − ε."""
    problem, bands = example.problem, example.density[None] / example.problem.spins
    energy, force, entropy = form.slopes(problem, bands)
    force = force[0] / problem.spins + problem.potential
    # A site that is nearly empty or full hardly yields to a force.
    yielding = 4 * bands[0] * (1 - bands[0])
    force = yielding * (force - yielding**2 @ force / (yielding @ yielding + 1e-12))
    totals = (energy + problem.potential @ example.density - example.energy) ** 2
    totals += example.knows_entropy * (entropy - example.entropy) ** 2
    return totals / problem.sites**2 + _SLOPE_WEIGHT**2 * jnp.mean(force**2)


def _deviations(state: Any, example: Solved) -> dict[str, Array]:
    """By name, with totals divided by the sites. `state` has what it predicts as attributes."""
    problem = example.problem
    totals = {"free_energy" if problem.thermal else "energy": state.free_energy - example.energy}
    if problem.thermal:
        totals["entropy"] = example.knows_entropy * (state.entropy - example.entropy)
    if hasattr(state, "heat_capacity"):
        totals["energy"] = totals["free_energy"] + problem.temperature * totals["entropy"]
        totals["heat_capacity"] = state.heat_capacity - example.heat_capacity
    errors = {name: error / problem.sites for name, error in totals.items()}
    return errors | {"density": state.density - example.density}


def _mark_minima(form: Form, solved: Solved) -> dict[str, Array]:
    return _deviations(_minimise(form, solved.problem, 1e-6, 500), solved)


def _mark_map(form: Maps, example: Solved) -> dict[str, Array]:
    return _deviations(form(example.problem, example.ground_density), example)


def _error_of_map(form: Maps, example: Solved) -> Scalar:
    return jnp.stack([jnp.mean(error**2) for error in _mark_map(form, example).values()]).sum()


class Lesson(NamedTuple):
    form: Any
    squared_error: Callable[[Any, Any], Scalar]  # of one prepared example
    mark: Callable[[Any, Solved], dict[str, Array]]  # the deviations of a batch
    prepare: Callable[[Any, Solved], Any] | None = None  # anew in each round


LESSONS = {
    lesson.form.kind: lesson
    for lesson in [
        Lesson(KohnSham, _error_at_minimum, _mark_minima, _linearise),
        Lesson(Polarised, _error_at_minimum, _mark_minima, _linearise),
        Lesson(OrbitalFree, _error_at_density, _mark_minima),
        Lesson(Maps, _error_of_map, jax.jit(jax.vmap(_mark_map, (None, 0)))),
    ]
}
