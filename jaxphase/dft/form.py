"""What a minimiser needs of a functional, whatever its kind."""

import abc
from typing import ClassVar, NamedTuple

import equinox as eqx
import jax
import optax
from jaxtyping import Array, Float

from jaxphase.dft.problem import Bands, Problem, Scalar
from jaxphase.numerics.minimise import Evaluation

Variable = Float[Array, "distance site"]


class Form(eqx.Module):
    """A free energy: that of a reference system, which a variable controls, plus `energy`."""

    optimizer: ClassVar[optax.GradientTransformation]
    max_steps: ClassVar[int]

    @abc.abstractmethod
    def start(self, problem: Problem) -> Variable: ...

    @abc.abstractmethod
    def energy(self, problem: Problem, bands: Bands) -> Scalar: ...

    @abc.abstractmethod
    def evaluate(self, problem: Problem, variable: Variable) -> Evaluation:
        """The free energy and a way uphill, with `bands`, `entropy` and a new guess as `hint`."""

    def slopes(self, problem: Problem, bands: Bands) -> tuple[Scalar, Bands, Scalar]:
        """`energy`, its gradient, and the entropy that it adds to the reference's."""
        energy, (conditions, slope) = jax.value_and_grad(self.energy, (0, 1))(problem, bands)
        return energy, slope, -conditions.temperature


class Shape(NamedTuple):
    """Of the network that a learned form needs."""

    entries: int
    outputs: int
