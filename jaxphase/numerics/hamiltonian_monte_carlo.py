"""Hamiltonian Monte Carlo in a few dozen parameters, whose prior is a standard normal.

As in nutpie, the inverse mass is the geometric mean of the draws' covariance and the inverse of
their gradients' covariance. For a Gaussian that is exact from few draws. The loop runs on the host,
so that the potential is the only program to compile.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

_Vector = Float[np.ndarray, " parameter"]
_Matrix = Float[np.ndarray, "parameter parameter"]
Potential = Callable[[_Vector], tuple[float, _Vector]]  # −log posterior, and its gradient

_LEAPS, _ACCEPTANCE = 8, 0.7
_WARM_UP = 0.1, 0.1, 0.15  # stages, in shares of the draws. Each ends with a new mass.


class _State(NamedTuple):
    point: _Vector
    value: float
    gradient: _Vector


def sample(
    potential: Potential, mode: _Vector, draws: int, random: np.random.Generator
) -> Float[np.ndarray, "draw parameter"]:
    """One chain, from a local minimum of the potential."""
    state = _State(mode, *potential(mode))
    shifted = [potential(mode + 1e-7 * unit)[1] for unit in np.eye(len(mode))]
    hessian = np.nan_to_num(shifted - state.gradient) / 1e-7
    axes, step = _power(hessian, -0.5, least=1), 0.2
    for share in *_WARM_UP, 1:
        states, adapting = [], share < 1
        for _ in range(round(share * draws)):
            state, chance = _trajectory(potential, state, axes * step, random)
            step *= np.exp((chance - _ACCEPTANCE) * (0.5 if adapting else 0.05))
            states.append(state)
        points, _, gradients = map(np.array, zip(*states, strict=True))
        if adapting:
            axes = axes @ _rescaling(np.linalg.solve(axes, points.T), (gradients @ axes).T)
    return points


def _trajectory(
    potential: Potential, start: _State, axes: _Matrix, random: np.random.Generator
) -> tuple[_State, float]:
    """The next state, and the chance that the leapfrog's end had of being accepted."""
    axes = axes * np.exp(random.uniform(-1, 0.4))  # short steps get into a funnel's neck
    momentum, state = random.standard_normal(len(axes)), start
    energy = start.value + momentum @ momentum / 2
    for _ in range(_LEAPS):
        momentum = momentum - state.gradient @ axes / 2
        point = state.point + axes @ momentum
        state = _State(point, *potential(point))
        if not state.value < energy + 100:  # diverged
            return start, 0.0
        momentum = momentum - state.gradient @ axes / 2
    chance = float(np.exp(-np.maximum(0, state.value + momentum @ momentum / 2 - energy)))
    return state if random.random() < chance else start, chance


def _rescaling(points: np.ndarray, gradients: np.ndarray) -> _Matrix:
    """Both are in units of the present axes, which count as a few draws of their own."""
    spread, stiffness = (
        (np.cov(each) * each.shape[1] + 3 * np.eye(len(each))) for each in (points, gradients)
    )
    root, inverse_root = _power(stiffness, 0.5), _power(stiffness, -0.5)
    return _power(inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root, 0.5)


def _power(matrix: _Matrix, exponent: float, least: float = 1e-12) -> _Matrix:
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    return vectors * np.maximum(np.abs(values), least) ** exponent @ vectors.T
