"""The base kernels, and their left folds: (((k₀ ∘ k₁) ∘ k₂) ∘ …) with each ∘ a sum or a product.

A fold's structure is data, not code, so one compiled program serves every candidate of a search.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import tinygp
from jaxtyping import Array, Bool, Float, Int
from tinygp.kernels import Kernel

from jaxphase.numerics.checks import AnyArray, array_module

BASES = ("LIN", "RBF", "MAT", "RQ")

# The columns of a term's parameters, all logarithms. The rest are its length scales.
VARIANCE, SHAPE, SCALES = 0, 1, slice(2, None)


class _Euclidean(tinygp.kernels.L2Distance):
    def squared_distance(self, X1: Array, X2: Array) -> Array:
        # Written out, it fuses with the rest of the kernel. A sum over a short axis does not.
        differences = jnp.atleast_1d(X1 - X2)
        return functools.reduce(jnp.add, (difference**2 for difference in differences))


class _Matern52(tinygp.kernels.Matern52):
    def evaluate(self, X1: Array, X2: Array) -> Array:
        # tinygp's own goes through |x − x′|, and has wrong second derivatives at x = x′.
        squared = 5 * self.distance.squared_distance(X1, X2) / self.scale**2
        near = squared < 1e-8
        r = jnp.sqrt(jnp.where(near, 1, squared))
        series = 1 - squared / 6 + squared**2 / 24
        return jnp.where(near, series, (1 + r + squared / 3) * jnp.exp(-r))


class _RationalQuadratic(tinygp.kernels.RationalQuadratic):
    def evaluate(self, X1: Array, X2: Array) -> Array:
        # tinygp's own power loses a factor α in precision, which would break the noise floor.
        squared = self.distance.squared_distance(X1, X2) / self.scale**2
        alpha = jnp.asarray(self.alpha)
        return jnp.exp(-alpha * jnp.log1p(squared / (2 * alpha)))


def base_kernel(base: int, parameters: Float[Array, " parameter"]) -> Kernel:
    """One term of a fold. LIN is variance · (1 + Σ x x′/ℓ²), so its variance is its offset."""
    values = array_module(parameters).exp(parameters)
    unit = {
        "LIN": tinygp.kernels.DotProduct() + tinygp.kernels.Constant(1.0),
        "RBF": tinygp.kernels.ExpSquared(1.0, _Euclidean()),
        "MAT": _Matern52(1.0, _Euclidean()),
        "RQ": _RationalQuadratic(1.0, _Euclidean(), alpha=values[SHAPE]),
    }[BASES[base]]
    return tinygp.transforms.Linear(1 / values[SCALES], unit) * values[VARIANCE]


class Standardised(Kernel):
    """A kernel that was fitted on centred and scaled inputs, for inputs in their own units."""

    centre: Float[AnyArray, " input"]
    spread: Float[AnyArray, " input"]
    kernel: Kernel

    def evaluate(self, X1: Array, X2: Array) -> Array:
        return self.kernel.evaluate(*((X - self.centre) / self.spread for X in (X1, X2)))


class Fold(NamedTuple):
    """A kernel of `length` terms, in arrays with room for more."""

    length: Int[AnyArray, ""]
    bases: Int[AnyArray, " term"]
    multiplies: Bool[AnyArray, " term"]  # whether a term multiplies those before it, or adds
    parameters: Float[AnyArray, "term parameter"]
    log_noise: Float[AnyArray, ""]  # as a fraction of the kernel's mean variance

    def free(self) -> Bool[Array, "term parameter"]:
        """The parameters that change the kernel by more than an overall factor."""
        term = np.arange(len(self.bases))
        variance = ~self.multiplies & (term > 0)
        shape = self.bases == BASES.index("RQ")
        column = np.arange(self.parameters.shape[1])[:, None]
        free = (column != VARIANCE) & (column != SHAPE)
        free = free | (column == VARIANCE) & variance | (column == SHAPE) & shape
        return (free & (term < self.length)).T

    def kernel(self) -> Kernel:
        kernel = base_kernel(self.bases[0], self.parameters[0])
        for term in range(1, int(self.length)):
            other = base_kernel(self.bases[term], self.parameters[term])
            kernel = kernel * other if self.multiplies[term] else kernel + other
        return kernel

    def name(self) -> str:
        name = BASES[self.bases[0]]
        for term in range(1, int(self.length)):
            if self.multiplies[term] and term > 1 and not self.multiplies[term - 1]:
                name = f"({name})"
            name += f" {'*' if self.multiplies[term] else '+'} {BASES[self.bases[term]]}"
        return name
