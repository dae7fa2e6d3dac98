"""Learning the correlation energy so that the functional's minimum is the exact ground state.

Differentiating through the minimisation at every step would be slow. Instead each of a few
rounds minimises once for every example and linearises there. The steps in between need no
diagonalisation: the energy is stationary, and the density follows the field by linear response.
"""

import functools
import itertools
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jaxphase.dft.data import Dataset
from jaxphase.dft.functional import Functional
from jaxphase.dft.kohn_sham import Bands, fill
from jaxphase.dft.network import CorrelationNetwork
from jaxphase.dft.selfconsistency import MIXER, chunking, relax
from jaxphase.models import Spinless
from jaxphase.numerics.batch import batch_map, each, progress_bar
from jaxphase.numerics.checks import AnyArray, ConvergenceError, require, whole_number

_ROUNDS = 6
_EXAMPLES_A_STEP = 32
_STEPS_A_CALL = 250
_ENERGY_WEIGHT = 0.5  # of the energy a site, against the density
# On a small ring γ at two sites' distance also tells that the ring is small, and a network that
# leans on it transfers badly. This is the price of the field that it puts there.
_RANGE_PENALTY = 0.006


class _Example(NamedTuple):
    """An example, linearised about the functional's present minimum."""

    field: Bands
    bands: Bands
    interaction: Float[Array, ""]  # what the functional should give for these bands
    shortfall: Float[Array, " site"]  # the exact density less the present one
    response: Float[Array, "site distance site"]  # of the density to the field, self-consistent


def train(
    data: Dataset,
    key: PRNGKeyArray,
    *,
    kind: str = "kohn-sham",
    radius: int = 1,
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 8000,
) -> Functional:
    """Learn a functional from `data`, for lattices of any length at the same V.

    The network sees `radius` sites on each side of a bond. The default `optimizer` is Adam, at a
    rate that rises to 0.01 and then decays.
    """
    if kind != "kohn-sham":
        raise ValueError(f"kind must be 'kohn-sham': got {kind!r}")
    network = CorrelationNetwork(whole_number(radius, "radius", least=0))
    steps = whole_number(steps, "steps", least=1)
    optimizer = _default_optimizer(steps) if optimizer is None else optimizer
    count, sites = data.potential.shape
    parameters, draws = _initialise(network, key, count, steps)
    functional = Functional(data.model, network, parameters)
    state = optimizer.init(parameters)
    models = data.model.with_interaction(np.full(count, data.model.V))
    fields: AnyArray = np.zeros((count, functional.reach + 1, sites))
    chunks = chunking(sites, count)

    # Early rounds are short, while the minima still move quickly.
    ends = np.unique(np.ceil(steps * np.linspace(0, 1, _ROUNDS + 1) ** 2).astype(int))
    with progress_bar("training", steps) as bar:
        for first, last in itertools.pairwise(ends):
            items = models, data.potential, fields, data.energy, data.density
            fields, examples = batch_map(_linearise, (functional,), items, chunks)
            examples = jax.device_put(examples)
            for begin in range(first, last, _STEPS_A_CALL):
                end = min(begin + _STEPS_A_CALL, last)
                functional, state = _descend(
                    optimizer, functional, state, examples, draws, begin, end
                )
                finite = all(np.isfinite(p).all() for p in jax.tree.leaves(functional.parameters))
                message = "training diverged. Use an optimizer with a smaller learning rate."
                require(None, finite, message, ConvergenceError)
                bar.update(end - begin)
    return functional


@functools.cache  # the same object again, so that a second training compiles nothing
def _default_optimizer(steps: int) -> optax.GradientTransformation:
    rate = optax.warmup_cosine_decay_schedule(0, 1e-2, steps // 30, steps, end_value=3e-5)
    return optax.adam(rate, b2=0.99)


@functools.partial(jax.jit, static_argnums=(0, 2, 3))
def _initialise(
    network: CorrelationNetwork, key: PRNGKeyArray, count: int, steps: int
) -> tuple[PyTree, Int[Array, "step example"]]:
    for_network, for_draws = jax.random.split(key)
    parameters = network.init(for_network, jnp.zeros((1, len(network.entries()[0]))))
    return parameters, jax.random.randint(for_draws, (steps, _EXAMPLES_A_STEP), 0, count)


def _linearise(
    functional: Functional,
    models: Spinless,
    potentials: Float[Array, "item site"],
    fields: Float[Array, "item distance site"],
    energies: Float[Array, " item"],
    densities: Float[Array, "item site"],
) -> tuple[Float[Array, "item distance site"], _Example]:
    def one(
        model: Spinless, potential: Array, field: Bands, energy: Array, density: Array
    ) -> _Example:
        size = field.size
        (bands, bare), follow = jax.linearize(lambda field: fill(model, potential, field), field)
        directions = jnp.eye(size).reshape(size, *field.shape)
        bare_response = jax.vmap(follow)(directions).bands.reshape(size, size)
        kernel = jax.hessian(functional.energy, argnums=1)(model, bands).reshape(size, size)
        # Dyson's equation: the change of γ feeds back into the field.
        response = jnp.linalg.solve(jnp.eye(size) - bare_response @ kernel, bare_response)
        response = response[: model.sites].reshape(model.sites, *field.shape)
        return _Example(field, bands, energy - bare, density - bands[0], response)

    # The linear response covers what a rough minimisation leaves.
    fields = relax(functional, 1e-4, 30, models, potentials, fields, optimizer=MIXER).field
    examples = each(one, models, potentials, fields, energies, densities)
    return fields, jax.tree.map(jnp.float32, examples)


def _loss(parameters: PyTree, functional: Functional, examples: _Example) -> Float[Array, ""]:
    """The root-mean-square error at the minimum, in single precision."""
    functional = eqx.tree_at(lambda f: f.parameters, functional, parameters)
    model = jax.tree.map(jnp.float32, functional.model)

    def squared_error(example: _Example) -> Array:
        energy, field = jax.value_and_grad(functional.energy, argnums=1)(model, example.bands)
        density = jnp.sum(example.response * (field - example.field), axis=(1, 2))
        # Near an instability the response is huge and far from linear, so it is held back.
        softness = jnp.maximum(1, jnp.sum(example.response**2) / model.sites)
        return (
            jnp.mean((density - example.shortfall) ** 2) / softness
            + (_ENERGY_WEIGHT * (energy - example.interaction) / model.sites) ** 2
            + jnp.mean((_RANGE_PENALTY * field[2]) ** 2)
        )

    return jnp.sqrt(jnp.mean(jax.vmap(squared_error)(examples)) + 1e-14)


@functools.partial(jax.jit, static_argnums=0)
def _descend(
    optimizer: optax.GradientTransformation,
    functional: Functional,
    state: optax.OptState,
    examples: _Example,
    draws: Int[Array, "step example"],
    begin: int,
    end: int,
) -> tuple[Functional, optax.OptState]:
    def step(index: Array, carry: tuple) -> tuple:
        parameters, state = carry
        drawn = jax.tree.map(lambda leaf: leaf[draws[index]], examples)
        loss = functools.partial(_loss, functional=functional, examples=drawn)
        value, gradient = jax.value_and_grad(loss)(parameters)
        updates, state = optax.with_extra_args_support(optimizer).update(
            gradient, state, parameters, value=value, grad=gradient, value_fn=loss
        )
        return optax.apply_updates(parameters, updates), state

    # On NVIDIA cards the default for float32 products has only three digits.
    with jax.default_matmul_precision("highest"):
        parameters, state = jax.lax.fori_loop(begin, end, step, (functional.parameters, state))
    return eqx.tree_at(lambda f: f.parameters, functional, parameters), state
