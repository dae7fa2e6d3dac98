"""A Gaussian process conditioned on data, and its predictions."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float
from tinygp.kernels import Kernel

from jaxphase.gp.inputs import as_points, column_names
from jaxphase.numerics.batch import Chunks, batch_map
from jaxphase.numerics.checks import AnyArray, ConvergenceError, array_module, require


class Prediction(eqx.Module):
    """The posterior of the underlying function, without the noise of a new measurement."""

    mean: Float[Array, "*batch"]
    std: Float[Array, "*batch"]


class Fit(eqx.Module):
    """A fitted kernel with its data. Everything is in the data's units."""

    name: str = eqx.field(static=True)  # such as "(RBF + LIN) * RQ"
    kernel: Kernel
    bic: Float[Array, ""]
    log_likelihood: Float[Array, ""]
    noise: Float[AnyArray, " point"]  # the variance on each training point
    columns: tuple[str, ...] | None = eqx.field(static=True)
    x: Float[AnyArray, "point input"]
    y: Float[AnyArray, " point"]
    levels: tuple["Fit", ...] = ()  # the winner at each depth of the search, from GPL-0

    def __repr__(self) -> str:
        return f"Fit({self.name}, bic={float(self.bic):.1f}, points={len(self.y)})"

    def predict(self, x: Any) -> Prediction:
        """The posterior at points given as in `search`: an array, or columns by name."""
        points, inputs = as_points(x, self.columns), self.x.shape[1]
        if inputs == 1 and points.ndim < 2 and column_names(x) is None:
            points = points[..., None]
        if points.shape[-1:] != (inputs,):
            raise ValueError(
                f"the last axis must be the fit's {inputs} inputs: got shape {points.shape}"
            )
        return self.predict_sums(points[..., None, :], 1.0)

    def predict_sums(
        self, points: Float[AnyArray, "*batch term input"], weights: Float[ArrayLike, "*batch term"]
    ) -> Prediction:
        """The posterior of Σ weight · f(point), such as a difference or a finite derivative."""
        *batch, terms, inputs = points.shape
        weights = array_module(weights).broadcast_to(weights, (*batch, terms))
        items = points.reshape(-1, terms, inputs), weights.reshape(-1, terms)
        shared = self.kernel, self.x, *_condition(self.kernel, self.noise, self.x, self.y)
        sums = batch_map(_sums, shared, items, Chunks(256, 64 * terms * len(self.y)))
        finite = array_module(sums).isfinite(sums.mean + sums.std)
        sums = require(sums, finite, "the prediction is not finite", ConvergenceError)
        return jax.tree.map(lambda leaf: jax.device_put(leaf.reshape(batch)), sums)


@jax.jit
def _condition(kernel: Kernel, noise: Array, x: Array, y: Array) -> tuple[Array, Array, Array]:
    cholesky = jnp.linalg.cholesky(kernel(x, x) + jnp.diag(noise))
    return cholesky, jax.scipy.linalg.solve_triangular(cholesky, y - y.mean(), lower=True), y.mean()


def _sums(
    kernel: Kernel,
    x: Float[Array, "point input"],
    cholesky: Float[Array, "point point"],
    white: Float[Array, " point"],
    prior_mean: Float[Array, ""],
    points: Float[Array, "item term input"],
    weights: Float[Array, "item term"],
) -> Prediction:
    cross = jax.vmap(lambda at, weight: weight @ kernel(at, x))(points, weights)
    explained = jax.scipy.linalg.solve_triangular(cholesky, cross.T, lower=True)
    prior = jax.vmap(kernel)(points, points) * weights[:, :, None] * weights[:, None, :]
    variance = prior.sum(axis=(1, 2)) - jnp.sum(explained**2, axis=0)
    # The difference cancels almost wholly, so it is known no better than its terms' rounding.
    rounding = jnp.finfo(variance.dtype).eps * jnp.abs(prior).sum(axis=(1, 2))
    mean = prior_mean * weights.sum(axis=1) + white @ explained
    return Prediction(mean, jnp.sqrt(jnp.maximum(variance, rounding)))
