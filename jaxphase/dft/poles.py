"""The density matrix of free fermions in linear time, from the poles of the Fermi function.

With x = (H − μ)/T, f(x) = ½ − Σ w Re (x − iω)⁻¹, and the grand potential follows from the
determinants. Each pass takes a few μ close together, and so gives a polynomial in μ.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxphase.dft.problem import Bands, Problem, Scalar
from jaxphase.numerics.device import on_cpu
from jaxphase.numerics.resolvent import resolvent_bands

_BLOCK = 8  # poles
_SPANS = 0, 5e2, 3e4, 1e6, 2e7, 3e8  # the largest |x| at which so many blocks are right to 1e-8


class _Series(NamedTuple):
    """In powers of δ = (μ − `chemical`) / T."""

    chemical: Scalar
    bands: Float[Array, "power distance site"]
    grand: Scalar  # Ω / T at δ = 0


@functools.cache
def _poles() -> Float[np.ndarray, "2 span block pole"]:
    """ω and w. The Matsubara sum is compressed by Gauss's rule, exact at points spread in ln x."""
    table = np.zeros((2, len(_SPANS), len(_SPANS) * _BLOCK))
    table[0] = 1
    for row, span in list(enumerate(_SPANS))[1:]:
        count, top = (row + 1) * _BLOCK, np.arcsinh(span / 5)
        index = np.unique(np.round(np.geomspace(1, 100 * span, 1000))) - 1
        matsubara = np.pi * (2 * index[:, None] + 1)
        exact_at = 10 * np.sinh(top * (np.arange(count) + 0.5) / count)
        basis = np.linalg.qr(np.gradient(index)[:, None] ** 0.5 / (matsubara**2 + exact_at**2)).Q
        omega = np.linalg.svd(matsubara * basis, compute_uv=False)
        x = np.sinh(np.linspace(0, np.arcsinh(span), 1000))[:, None]
        fitted = np.linalg.lstsq(omega * x / (x**2 + omega**2), np.tanh(x[:, 0] / 2) / 2, 1e-15)[0]
        table[:, row, :count] = omega, omega * fitted
    return table.reshape(2, len(_SPANS), -1, _BLOCK)


def _scaled(problem: Problem, hamiltonian: Bands, chemical: Scalar) -> Bands:
    """The bands of x, where an energy Σ hamiltonian · γ counts those off the diagonal twice."""
    return hamiltonian.at[0].add(-chemical) * np.array([[1], [0.5], [0.5]]) / problem.smearing


def _expand(problem: Problem, hamiltonian: Bands, chemical: Scalar) -> _Series:
    scaled = _scaled(problem, hamiltonian, chemical)
    nodes = np.array([-0.03, -0.01, 0.01, 0.03] if problem.thermal else [-1e-3, 1e-3])
    powers = np.linalg.inv(np.vander(nodes, increasing=True)).T
    segments = int(np.clip(problem.sites // 64, 2, 16 if on_cpu() else 128))

    def add(total: _Series, omega: Array, weight: Array) -> _Series:
        shifts = (1j * omega[:, None] + nodes).ravel()
        weights = (weight[:, None, None] * powers).reshape(len(shifts), -1)
        bands, logarithms = resolvent_bands(scaled, shifts, weights, segments)
        grand = total.grand - logarithms[0] + problem.sites * weight @ jnp.log(omega)
        return _Series(chemical, total.bands - bands, grand)

    @jax.checkpoint
    def block(total: _Series, poles: tuple[Array, Array]) -> tuple[_Series, None]:
        return jax.lax.cond(poles[1].any(), add, lambda total, *_: total, total, *poles), None

    span = jnp.abs(scaled).max(axis=1) @ np.array([1, 2, 2])
    row = jnp.clip(jnp.searchsorted(np.array(_SPANS), span), 1, len(_SPANS) - 1)
    half = jnp.zeros((len(nodes), *scaled.shape)).at[0, 0].set(0.5)
    start = _Series(chemical, half, jnp.sum(scaled[0] / 2 - np.log(2)))
    return jax.lax.scan(block, start, tuple(jnp.asarray(_poles())[:, row]))[0]


def _shortage(problem: Problem, series: _Series) -> tuple[Scalar, Scalar]:
    """The particles that are missing, and the δ that brings them: none, deep in a gap."""
    number, variance = series.bands[:2, 0].sum(axis=1)
    missing, noise = problem.particles - number, 1e-8 * problem.sites
    gapped = (jnp.abs(missing) < noise) & (variance < noise)
    return missing, jnp.where(gapped, 0, missing / jnp.maximum(variance, noise))


def _search(problem: Problem, hamiltonian: Bands) -> _Series:
    """Newton's steps, which grow or bisect where N(μ) is a staircase and they gain too little."""
    # How far the polynomial is trusted: the energy's error, a site, goes as its cube.
    temperature, near = problem.smearing, 5e-3 * max(1, problem.sites / 500) ** (1 / 3)

    def step(state: tuple) -> tuple:
        _, chemical, (low, high), last_missing, last_size, passes = state
        series = _expand(problem, hamiltonian, chemical)
        missing, shift = _shortage(problem, series)
        low, high = jnp.where(missing > 0, chemical, low), jnp.where(missing > 0, high, chemical)
        size = jnp.minimum(
            temperature * abs(shift), 3 * temperature + 10 * abs(missing) / problem.sites
        )
        size = jnp.where(abs(missing) > 0.3 * last_missing, jnp.maximum(size, 3 * last_size), size)
        target = chemical + jnp.sign(missing) * size
        target = jnp.where((low < target) & (target < high), target, (low + high) / 2)
        return series, target, (low, high), abs(missing), abs(target - chemical), passes + 1

    def unfinished(state: tuple) -> Array:
        return (state[-1] == 0) | (
            (abs(_shortage(problem, state[0])[1]) > near) & (state[-1] < 200)
        )

    first, far = problem.guess + hamiltonian[0].mean(), jnp.asarray(jnp.inf)
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(_expand, problem, hamiltonian, first))
    return jax.lax.while_loop(unfinished, step, (blank, first, (-far, far), far, 0 * first, 0))[0]


def _finish(problem: Problem, hamiltonian: Bands, series: _Series) -> tuple[Bands, Scalar, Scalar]:
    numbers, shift = series.bands[::-1, 0].sum(axis=1), _shortage(problem, series)[1]
    for _ in range(2 * problem.thermal):
        slope = jnp.maximum(jnp.polyval(jnp.polyder(numbers), shift), 1e-8 * problem.sites)
        shift += (
            (slope > 1e-8 * problem.sites)
            * (problem.particles - jnp.polyval(numbers, shift))
            / slope
        )

    def derivative(order: int) -> Bands:
        powers = [jnp.polyval(np.polyder(row, order), shift) for row in np.eye(len(numbers))[::-1]]
        return jnp.tensordot(jnp.stack(powers), series.bands, 1)

    bands = derivative(0)
    free = series.grand - jnp.polyval(jnp.polyint(numbers), shift) + shift * problem.particles
    if problem.thermal:
        # The chance of exactly N particles is Skellam's: right in a gap, and Gaussian out of it.
        first, second = derivative(1), derivative(2)
        variance = jnp.maximum(first[0].sum(), 1e-8 * problem.sites)
        chance, slope = jax.value_and_grad(lambda v: jnp.log(jax.scipy.special.i0e(v)))(variance)
        free -= problem.canonical * chance
        bands += problem.canonical * slope * (second - second[0].sum() / variance * first)
    scaled = hamiltonian.at[0].add(-series.chemical) / problem.smearing
    guess = series.chemical + problem.smearing * shift - hamiltonian[0].mean()
    return bands, jnp.sum(scaled * bands) - free, guess


@jax.custom_jvp
def fermi_sea(problem: Problem, hamiltonian: Bands) -> tuple[Bands, Scalar, Scalar]:
    """γ and its entropy, for the energy Σ hamiltonian · γ, and the `guess` that would have hit."""
    return _finish(problem, hamiltonian, _search(problem, hamiltonian))


@fermi_sea.defjvp
def _fermi_sea_jvp(primals: tuple, tangents: tuple) -> tuple:
    problem, hamiltonian = jax.lax.stop_gradient(primals)
    chemical = (
        _finish(problem, hamiltonian, _search(problem, hamiltonian))[2] + hamiltonian[0].mean()
    )

    def near(problem: Problem, hamiltonian: Bands) -> tuple:
        return _finish(problem, hamiltonian, _expand(problem, hamiltonian, chemical))

    return jax.jvp(near, primals, tangents)
