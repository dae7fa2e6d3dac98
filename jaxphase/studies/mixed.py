"""The three phases of the polaron with both SSH and breathing-mode coupling."""

import numpy as np
import pandas as pd
from jaxtyping import ArrayLike, Float, Int

from jaxphase import gp, transitions

_EDGE = np.pi / 30  # half the step between the paper's 16 momenta


def phases(momenta: Float[ArrayLike, "*batch"]) -> Int[np.ndarray, "*batch"]:
    """0, 1 and 2 for a ground state at K = 0, in between, and at K = π."""
    return np.digitize(np.asarray(momenta), [_EDGE, np.pi - _EDGE])


def phase_accuracy(fit: gp.Fit, truth: pd.DataFrame) -> float:
    """The share of the rows (lambda, ratio, K) outside its data whose phase a fit has right."""
    controls = truth[["lambda", "ratio"]].to_numpy()
    unseen = truth[~np.isclose(controls[:, None], fit.x[:, 1:]).all(axis=-1).any(axis=-1)]
    found = transitions.minimum(fit, "K", {name: unseen[name] for name in ("lambda", "ratio")})
    return float(np.mean(phases(found.location) == phases(unseen["K"].to_numpy())))
