"""The marginal likelihood of a fold, and its compiled maximisation."""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from jaxphase.gp.covariance import Rows, factorise, over_tiles, tile_weights
from jaxphase.gp.folds import Fold, Matrix
from jaxphase.numerics.minimise import Evaluation, minimise


class Fitted(NamedTuple):
    fold: Fold
    log_likelihood: Float[Array, "*fold"]  # −∞ if the covariance could never be factorised
    misses: Float[Array, "*fold point"]  # of each point's prediction from all the others
    surprises: Float[Array, "*fold point"]  # the same, in standard deviations


def maximise(
    rows: Rows,
    max_steps: int,
    patience: int,
    folds: Fold,
    *,
    optimizer: optax.GradientTransformation,
) -> Fitted:
    """Fit the parameters of each of a batch of folds."""

    def one(fold: Fold) -> Fitted:
        point, best, _ = minimise(
            lambda point: evaluate(moved_to(fold, point), rows),
            jnp.append(fold.terms.parameters, jnp.stack([fold.log_noise, fold.log_variance])),
            optimizer,
            tolerance=0.05,
            max_steps=max_steps,
            patience=patience,
        ).best
        found = jnp.where(jnp.isfinite(best.value), best.extras["log_variance"], point[-1])
        fold = moved_to(fold, point.at[-1].set(found))
        return Fitted(fold, -best.value, best.extras["misses"], best.extras["surprises"])

    # Under `vmap` every term would evaluate every kind of kernel.
    return jax.lax.map(one, folds)


def moved_to(fold: Fold, point: Float[Array, " parameter"]) -> Fold:
    """With new parameters of its terms, then noise and variance."""
    terms = fold.terms._replace(parameters=point[:-2].reshape(fold.terms.parameters.shape))
    return fold._replace(terms=terms, log_noise=point[-2], log_variance=point[-1])


def evaluate(fold: Fold, rows: Rows) -> Evaluation:
    """−log p(y | x), its gradient ½ tr((K⁻¹ − ααᵀ) ∂K) with α = K⁻¹y, and its information.

    Without error bars the overall variance is not a parameter: its best value is known.
    """
    y, present, count = rows.y.ravel(), rows.present.ravel(), rows.present.sum()
    cholesky = factorise(fold, rows)
    root = jax.scipy.linalg.solve_triangular(cholesky, jnp.eye(len(y)), lower=True).T
    # K⁻¹ = RRᵀ. Without the barrier XLA transposes a copy of R for each use.
    root = jax.lax.optimization_barrier(root)
    white = y @ root
    alpha, precision = root @ white, jnp.sum(root**2, axis=1)
    has_errors = rows.error.any()
    variance = jnp.where(has_errors, jnp.exp(fold.log_variance), white @ white / count)
    value = (white @ white / variance + count * jnp.log(2 * jnp.pi * variance)) / 2
    value += jnp.log(jnp.diag(cholesky)).sum()

    # For each parameter: tr(K⁻¹ ∂K), and ∂K α.
    traces, pushed = _through_terms(fold, rows, root, alpha.reshape(rows.y.shape))
    noise, errors = present * jnp.exp(fold.log_noise), rows.error.ravel() ** 2 / variance
    traces = jnp.append(traces, jnp.stack([precision @ noise, count - precision @ errors]))
    pushed = jnp.vstack([pushed, noise * alpha, y - errors * alpha]) @ root
    free = jnp.append(fold.terms.free, jnp.stack([True, has_errors]))
    traces, pushed = jnp.where(free, traces, 0), jnp.where(free[:, None], pushed, 0)

    gradient = (traces - pushed @ white / variance) / 2
    # The mean of the observed and the expected information, which needs no product of matrices.
    pushed -= ~has_errors * jnp.outer(pushed @ white, white) / (white @ white)
    information = pushed @ pushed.T / (2 * variance)
    value = jnp.where(jnp.isfinite(value), value, jnp.inf)
    extras = {
        "information": information,
        "log_variance": jnp.log(variance),
        "misses": alpha / precision,
        "surprises": alpha / jnp.sqrt(precision * variance),
    }
    return Evaluation(value, gradient, jnp.abs(gradient).sum(), extras)


def _through_terms(
    fold: Fold, rows: Rows, root: Matrix, alpha: Float[Array, "tile row"]
) -> tuple[Float[Array, " parameter"], Float[Array, "parameter point"]]:
    tiles, size = alpha.shape
    lower = _lower_precision(root, tiles)

    def visit(i: Array, j: Array, totals: tuple) -> tuple:
        slopes, factors = fold.chain(rows.x[i], rows.x[j])
        # Each tile stands for its mirror image too, which on the diagonal is itself.
        weights = tile_weights(rows, i, j) * jnp.where(i == j, 0.5, 1)
        precision = jax.lax.dynamic_slice(lower, (i * size, j * size), (size, size))

        def project(term: Array, totals: tuple) -> tuple:
            changes = weights * factors[term] * slopes[term]
            trace = 2 * changes.reshape(len(changes), -1) @ precision.ravel()
            pushed = totals[1].at[term, i].add(changes @ alpha[j])
            pushed = pushed.at[term, j].add(jnp.stack([alpha[i] @ change for change in changes]))
            return totals[0].at[term].add(trace), pushed

        return jax.lax.fori_loop(0, fold.length, project, totals)

    terms, parameters = fold.terms.parameters.shape
    empty = jnp.zeros((terms, parameters)), jnp.zeros((terms, tiles, parameters, size))
    traces, pushed = over_tiles(rows, visit, empty)
    return traces.ravel(), pushed.swapaxes(1, 2).reshape(traces.size, -1)


def _lower_precision(root: Matrix, tiles: int) -> Matrix:
    """The lower tiles of RRᵀ for an upper triangular R, in strips that skip most of its zeros."""
    ends = np.unique(np.linspace(0, tiles, 4).astype(int)) * (len(root) // tiles)
    strips = [root[a:b, a:] @ root[:b, a:].T for a, b in itertools.pairwise(ends)]
    return jnp.vstack([jnp.pad(s, ((0, 0), (0, len(root) - s.shape[1]))) for s in strips])
