"""Fitting a level's candidates, and dropping those that fall behind."""

import functools

import jax
import numpy as np
import optax

from jaxphase.gp.covariance import Rows
from jaxphase.gp.folds import Fold
from jaxphase.gp.likelihood import Fitted, maximise
from jaxphase.numerics.batch import Chunks, batch_map
from jaxphase.numerics.device import require_memory

_HEATS = 2  # each halves the field, after a twelfth of the steps


def bic(fitted: Fitted, count: int) -> float:
    parameters = fitted.fold.terms.free.sum() + 2  # the overall variance and the noise
    return float(fitted.log_likelihood - parameters * np.log(count) / 2)


def race(
    folds: list[Fold], rows: Rows, optimizer: optax.GradientTransformation, max_steps: int
) -> Fitted:
    """The candidate with the highest BIC."""
    hurried = len(rows.y) > 1  # the fits of a single tile cost too little to save on
    patience = max_steps // (20 if hurried else 8) + 1
    merit = functools.partial(bic, count=rows.present.sum())
    for _ in range(_HEATS if hurried else 0):
        if len(folds) > 2:
            fitted = fit_each(folds, rows, optimizer, max(max_steps // 12, 1), patience)
            fitted.sort(key=merit, reverse=True)
            folds = [each.fold for each in fitted[: max(2, len(folds) // 2)]]
    return max(fit_each(folds, rows, optimizer, max_steps, patience), key=merit)


def fit_each(
    folds: list[Fold],
    rows: Rows,
    optimizer: optax.GradientTransformation,
    max_steps: int,
    patience: int,
) -> list[Fitted]:
    terms, parameters = folds[0].terms.parameters.shape
    item_bytes = 8 * (5 * rows.y.size**2 + (terms + 2) * (parameters + 1) * rows.y.shape[1] ** 2)
    count = rows.present.sum()
    require_memory(item_bytes, f"a search over {count} points", "Thin out the rows.")
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *folds)
    results = batch_map(
        maximise,
        (rows, max_steps, patience),
        (stacked,),
        Chunks(1, item_bytes),
        optimizer=optimizer,
    )
    return [jax.tree.map(lambda leaf, i=i: leaf[i], results) for i in range(len(folds))]
