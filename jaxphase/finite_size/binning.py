"""Many rows of a curve as a few, which say the same about any smooth function.

A polynomial is fitted to each run of neighbouring rows, and read at the Gauss nodes of their
weights. Those readings are independent, and free of the next order's bias, unlike plain averages.
"""

import numpy as np
from jaxtyping import Float

from jaxphase.finite_size.curves import Curves

_ALL, _MOST, _FEWEST_PER_SIZE = 128, 240, 8  # rows: fitted as they are; left of a longer table
_NODES = 2  # of one run


def binned(curves: Curves, errors: Float[np.ndarray, " row"]) -> Curves:
    wanted = min(_ALL + (len(curves.y) - _ALL) // 8, _MOST)
    if len(curves.y) <= _ALL:
        return curves._replace(error=errors)
    runs, parts = max(wanted // len(curves.sizes), _FEWEST_PER_SIZE) // _NODES, []
    for size in curves.sizes:
        rows = np.flatnonzero(curves.size == size)
        for run in np.array_split(rows, min(runs, len(rows))):
            nodes = _gauss_nodes(curves.control[run], curves.y[run], errors[run])
            parts.append(np.insert(nodes, 1, size, axis=0))
    return Curves(curves.name, *np.hstack(parts))


def _gauss_nodes(
    control: Float[np.ndarray, " row"],
    y: Float[np.ndarray, " row"],
    error: Float[np.ndarray, " row"],
) -> Float[np.ndarray, "3 node"]:
    """Their controls, values and errors, by Golub and Welsch's eigenvalue problem."""
    powers = np.vander(control - control[0], min(_NODES, len(np.unique(control))), increasing=True)
    basis = np.linalg.qr(powers / error[:, None])[0]
    nodes, vectors = np.linalg.eigh(basis.T * control @ basis)
    values, roots = np.array([y / error, 1 / error]) @ basis @ vectors
    return np.array([nodes, values / roots, 1 / np.abs(roots)])
