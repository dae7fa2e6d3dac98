"""The marginal likelihood of a fold, and its compiled maximisation."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from jaxphase.gp.kernels import BASES, Fold, base_kernel
from jaxphase.numerics.minimise import Evaluation, minimise

Matrix = Float[Array, "point point"]


class Fitted(NamedTuple):
    fold: Fold
    log_likelihood: Float[Array, ""]  # −∞ if the covariance could never be factorised
    variance: Float[Array, ""]  # the overall factor of the kernel
    noise: Float[Array, " point"]  # variances


def _noise(diagonal: Float[Array, " point"], log_noise: Float[Array, ""]) -> Float[Array, " point"]:
    """The fitted noise, on a floor just above what Cholesky's rounding of n rows can reach.

    Exact data extrapolate the better the lower the floor is.
    """
    floor = len(diagonal) * jnp.finfo(diagonal.dtype).eps
    return floor * diagonal + jnp.exp(log_noise) * diagonal.mean()


def maximise(
    x: Float[Array, "point input"],
    y: Float[Array, " point"],
    max_steps: int,
    folds: Fold,
    *,
    optimizer: optax.GradientTransformation,
) -> Fitted:
    """Fit the parameters of each of a batch of folds."""

    def one(fold: Fold) -> Fitted:
        def at(point: Array) -> Fold:
            parameters = point[:-1].reshape(fold.parameters.shape)
            return fold._replace(parameters=parameters, log_noise=point[-1])

        point, best, _ = minimise(
            lambda point: evaluate(at(point), x, y),
            jnp.append(fold.parameters, fold.log_noise),
            optimizer,
            tolerance=0.05,
            max_steps=max_steps,
            patience=max_steps // 12 + 1,
        )
        return Fitted(at(point), -best.value, best.extras["variance"], best.extras["noise"])

    # Under `vmap` every term would evaluate all four base kernels.
    return jax.lax.map(one, folds)


def evaluate(fold: Fold, x: Float[Array, "point input"], y: Float[Array, " point"]) -> Evaluation:
    """−log p(y | x) at the best overall variance, with its gradient and information matrix."""
    count = len(y)
    covariance, slopes, factors = _covariance(fold, x)
    extra, extra_slope = jax.linearize(_noise, jnp.diag(covariance), fold.log_noise)
    cholesky = jnp.linalg.cholesky(covariance + jnp.diag(extra), symmetrize_input=False)
    whitener = jax.scipy.linalg.solve_triangular(cholesky, jnp.eye(count), lower=True)
    white = whitener @ y
    weights, precision = white @ whitener, whitener.T @ whitener
    variance = white @ white / count
    value = count / 2 * (1 + jnp.log(2 * jnp.pi * variance)) + jnp.log(jnp.diag(cholesky)).sum()

    def project(diagonal: Array, trace: Array, pushed: Array, log_noise: float = 0.0) -> tuple:
        change = extra_slope(diagonal, log_noise)
        return trace + jnp.diag(precision) @ change, pushed + change * weights

    def project_term(term: Array, totals: tuple) -> tuple:
        changes = factors[term] * slopes[term]
        projected = jax.vmap(project)(
            jnp.diagonal(changes, axis1=1, axis2=2),
            changes.reshape(len(changes), -1) @ precision.ravel(),
            changes @ weights,
        )
        return jax.tree.map(lambda total, new: total.at[term].set(new), totals, projected)

    # For each parameter: tr(K⁻¹ ∂K), and ∂K K⁻¹ y.
    shape = fold.parameters.shape
    empty = jnp.zeros(shape), jnp.zeros((*shape, count))
    traces, pushed = jax.lax.fori_loop(0, fold.length, project_term, empty)
    noise_trace, noise_pushed = project(jnp.zeros(count), jnp.zeros(()), jnp.zeros(count), 1.0)
    free = jnp.append(fold.free(), True)
    traces = free * jnp.append(traces, noise_trace)
    pushed = free[:, None] * jnp.vstack([pushed.reshape(-1, count), noise_pushed]) @ whitener.T

    gradient = (traces - pushed @ white / variance) / 2
    # The mean of the observed and the expected information, which needs no product of matrices.
    pushed -= jnp.outer(pushed @ white, white) / (white @ white)
    information = pushed @ pushed.T / (2 * variance)
    value = jnp.where(jnp.isfinite(value), value, jnp.inf)
    extras = {"information": information, "variance": variance, "noise": variance * extra}
    return Evaluation(value, gradient, jnp.abs(gradient).sum(), extras)


def _covariance(
    fold: Fold, x: Float[Array, "point input"]
) -> tuple[Matrix, Float[Array, "term parameter point point"], Float[Array, "term point point"]]:
    """K, and its derivatives as a chain: each term's in its parameters, and K's in each term."""

    def with_slopes(base: int, parameters: Array) -> tuple[Matrix, Array]:
        matrix, slope = jax.linearize(lambda p: base_kernel(base, p)(x, x), parameters)
        return matrix, jnp.stack([slope(direction) for direction in jnp.eye(len(parameters))])

    branches = [functools.partial(with_slopes, base) for base in range(len(BASES))]

    def join(term: Array, state: tuple) -> tuple:
        total, slopes, factors = state
        matrix, slope = jax.lax.switch(fold.bases[term], branches, fold.parameters[term])
        multiplies = fold.multiplies[term]
        factors = (
            (factors * jnp.where(multiplies, matrix, 1))
            .at[term]
            .set(jnp.where(multiplies, total, 1))
        )
        total = jnp.where(multiplies, total * matrix, total + matrix)
        return total, slopes.at[term].set(slope), factors

    square = len(x), len(x)
    shape = fold.parameters.shape
    empty = jnp.zeros(square), jnp.zeros((*shape, *square)), jnp.zeros((shape[0], *square))
    return jax.lax.fori_loop(0, fold.length, join, empty)
