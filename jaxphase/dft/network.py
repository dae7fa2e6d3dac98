"""The network that every learned form applies to each window of a lattice."""

import equinox as eqx
import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from jaxphase.dft.problem import Problem
from jaxphase.numerics.checks import AnyArray, array_module


class Perceptron(nn.Module):
    widths: tuple[int, ...]
    outputs: int

    @nn.compact
    def __call__(self, inputs: Float[Array, "row entry"]) -> Float[Array, "row output"]:
        for width in self.widths:
            inputs = nn.silu(nn.Dense(width)(inputs))
        # Starting at zero, training sets out from what is known without it.
        return nn.Dense(self.outputs, kernel_init=nn.initializers.zeros)(inputs)


def conditions(problem: Problem) -> Float[AnyArray, "*item 2"]:
    """The interaction and the temperature, on scales over which correlation changes by its size."""
    pair = problem.interaction / (1.5 * problem.spins), 4 / (1 + problem.temperature)
    return array_module(problem).stack(pair, axis=-1)


class Network(eqx.Module):
    perceptron: Perceptron = eqx.field(static=True)
    parameters: PyTree
    centre: Float[Array, " 2"]  # of the conditions that it learned

    def __call__(
        self, problem: Problem, images: list[Float[Array, "entry site"]]
    ) -> Float[Array, "site output"]:
        """The mean over `images`: the windows, as each symmetry shows them."""
        rows = jnp.concatenate(images, axis=1).T
        shared = jnp.broadcast_to(conditions(problem) - self.centre, (len(rows), 2))
        outputs = self.perceptron.bind(self.parameters)(jnp.hstack([rows, shared]))
        return outputs.reshape(len(images), problem.sites, -1).mean(axis=0)
