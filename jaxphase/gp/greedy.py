"""The greedy search over sums and products of base kernels."""

import dataclasses
from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import ArrayLike, Float

from jaxphase.gp.fit import Fit
from jaxphase.gp.inputs import as_points, column_names
from jaxphase.gp.kernels import BASES, SCALES, VARIANCE, Fold, Standardised
from jaxphase.gp.likelihood import Fitted, maximise
from jaxphase.gp.scoring import fisher_scoring
from jaxphase.numerics.batch import Chunks, batch_map, progress_bar
from jaxphase.numerics.checks import (
    ConvergenceError,
    finite_reals,
    require_double_precision,
    whole_number,
)
from jaxphase.numerics.device import require_memory

FEWEST_POINTS, MOST_POINTS = 5, 5000
_SCORING = fisher_scoring()
_FIRST_SHARE = 0.1  # of the data's variance, for a new summand


def search(
    x: Any,
    y: Float[ArrayLike, " point"],
    *,
    depth: int = 3,
    optimizer: optax.GradientTransformation = _SCORING,
    max_steps: int = 50,
) -> Fit:
    """Fit y(x), growing the kernel by the best sum or product at each of `depth` levels.

    `x` is an array with a row for each point, or columns by name. The result is the level with
    the highest BIC = log ML − ½ · parameters · log n, and keeps the others in `levels`.

    >>> x = np.linspace(0, 1, 12)
    >>> print(f"{search(x, x**2).predict(2.0).mean:.2f}")
    4.00
    """
    depth = whole_number(depth, "depth", least=0)
    max_steps = whole_number(max_steps, "max_steps", least=1)
    columns = column_names(x)
    points, values = _checked(as_points(x, columns), finite_reals(y, "y"))
    count, inputs = points.shape
    item_bytes = 8 * count**2 * ((depth + 3) * (inputs + 3) + 6)
    require_memory(item_bytes, f"a search over {count} points", "Thin out the rows.")

    centre, spread = points.mean(axis=0), np.where(np.ptp(points, axis=0), points.std(axis=0), 1)
    standard = (points - centre) / spread, (values - values.mean()) / values.std()

    def finish(fitted: Fitted) -> Fit:
        log_likelihood = fitted.log_likelihood - count * np.log(values.std())
        parameters = fitted.fold.free().sum() + 2  # the overall variance and the noise
        variance = fitted.variance * values.var()
        return Fit(
            name=fitted.fold.name(),
            kernel=Standardised(centre, spread, fitted.fold.kernel()) * variance,
            bic=log_likelihood - parameters * np.log(count) / 2,
            log_likelihood=log_likelihood,
            noise=fitted.noise * values.var(),
            columns=columns,
            x=points,
            y=values,
        )

    levels: list[Fit] = []
    parent, variance = _empty(depth + 1, inputs), _FIRST_SHARE
    with progress_bar("searching kernels", depth + 1) as bar:
        for _ in range(depth + 1):
            folds = _children(parent, variance)
            results = batch_map(
                maximise,
                (*standard, max_steps),
                (jax.tree.map(lambda *leaves: np.stack(leaves), *folds),),
                Chunks(1, item_bytes),
                optimizer=optimizer,
            )
            fitted = [jax.tree.map(lambda leaf, i=i: leaf[i], results) for i in range(len(folds))]
            winner, best = max(((finish(f), f) for f in fitted), key=lambda pair: pair[0].bic)
            parent, variance = best.fold, best.variance
            if not np.isfinite(winner.bic):
                raise ConvergenceError("no kernel's covariance could be factorised on these data")
            levels.append(winner)
            bar.update()
    return dataclasses.replace(max(levels, key=lambda fit: fit.bic), levels=tuple(levels))


def _checked(points: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or values.shape != points.shape[:1]:
        raise ValueError(
            "x needs a row, and y a number, for each point: "
            f"got shapes {points.shape} and {values.shape}"
        )
    if not FEWEST_POINTS <= len(values) <= MOST_POINTS:
        raise ValueError(
            f"a search takes {FEWEST_POINTS} to {MOST_POINTS} points: got {len(values)}."
            + " Its time grows as their cube, so thin out the rows." * (len(values) > MOST_POINTS)
        )
    if np.ptp(values) == 0:
        raise ValueError(f"every value to fit is {values[0]}, so there is nothing to learn")
    require_double_precision("the kernel search")
    return points, values


def _empty(terms: int, inputs: int) -> Fold:
    parameters = np.zeros((terms, inputs + SCALES.start))
    return Fold(0, np.zeros(terms, int), np.zeros(terms, bool), parameters, log_noise=-10.0)


def _children(parent: Fold, variance: float) -> list[Fold]:
    """The parent with each possible next term, which starts as a gentle change."""
    term = parent.length
    children = []
    for multiplies in (False, True) if term else (False,):
        for base in range(len(BASES)):
            child = jax.tree.map(np.array, parent)
            child.bases[term], child.multiplies[term] = base, multiplies
            if multiplies:
                child.parameters[term, SCALES] = 1.5
            else:
                child.parameters[term, VARIANCE] = np.log(_FIRST_SHARE / variance)
            # Far below the floor the noise has no gradient, and could never come back.
            children.append(child._replace(length=term + 1, log_noise=max(child.log_noise, -28.0)))
    return children
