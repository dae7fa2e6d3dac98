"""Minimising a batch. A compiled loop cannot be interrupted, so on long lattices it pauses."""

from operator import itemgetter

import jax
import numpy as np
import optax

from jaxphase.dft.equilibrium import Relaxed, advance, chunking, relax
from jaxphase.dft.form import Form
from jaxphase.dft.problem import Problem
from jaxphase.numerics.batch import batch_map, progress_bar
from jaxphase.numerics.checks import is_traced
from jaxphase.numerics.device import memory_budget

_PAUSED_ABOVE = 2000  # sites
_SITE_STEPS_PER_PAUSE = 200_000  # a few seconds of the pole expansion

_advance = jax.jit(advance, static_argnames="optimizer")  # so that its shapes are traced once


def relax_batch(
    form: Form,
    problems: Problem,
    optimizer: optax.GradientTransformation | None,
    tolerance: float,
    max_steps: int,
) -> Relaxed:
    (count, sites), chunks = problems.potential.shape, chunking(problems)
    if sites <= _PAUSED_ABOVE or count == 0 or is_traced((form, problems)):
        shared = form, tolerance, max_steps
        return batch_map(
            relax, shared, (problems,), chunks, label="minimising", optimizer=optimizer
        )

    steps = max(1, _SITE_STEPS_PER_PAUSE // sites) if problems.poles else 1
    paused = form, tolerance, max_steps, steps
    # The mixer's history is kept for only as many problems as could be solved at once.
    together, results = memory_budget() // chunks.item_bytes, []
    with progress_bar("minimising", None) as bar:
        for first in range(0, count, together):
            some = jax.tree.map(itemgetter(slice(first, first + together)), problems)
            _, shapes = _advance.eval_shape(*paused, some, None, optimizer=optimizer)
            progress = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
            while (progress.unfinished | (progress.best.steps == 0)).any():
                items = some, progress
                relaxed, progress = batch_map(advance, paused, items, chunks, optimizer=optimizer)
                bar.update(steps)
            results.append(relaxed)
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *results)
