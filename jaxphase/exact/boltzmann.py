"""Canonical traces Z = Tr exp(−H/T) of one problem, and the thermodynamics that follows from them.

They come from the whole spectrum, from a Chebyshev series, or from the ground multiplet alone.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxphase.exact.hamiltonian import Hamiltonian
from jaxphase.exact.stopping_rule import degeneracy
from jaxphase.models import ThermalState
from jaxphase.numerics import chebyshev
from jaxphase.numerics.arrays import machine_eps, xp
from jaxphase.numerics.checks import require
from jaxphase.numerics.lanczos import Schedule, lowest_eigenpair
from jaxphase.numerics.perturbation import eigenbasis

Temperatures = Float[Array, " temperature"]


class Sums(NamedTuple):
    """With x = (H − reference) / T."""

    reference: Float[Array, " temperature"]
    powers: Float[Array, "temperature 3"]  # Tr xᵏ e⁻ˣ for k = 0, 1, 2
    counts: Float[Array, "temperature term"]  # Tr (n₁, …, n_L, pairs) e⁻ˣ


def thermodynamics(sums: Sums, temperatures: Temperatures) -> ThermalState:
    """F = −T ln Z and its derivatives in T. The density's last entry is the number of pairs."""
    partition, first, second = (sums.powers[..., k] for k in range(3))
    logarithm, mean = xp.log(partition), first / partition
    return ThermalState(
        free_energy=sums.reference - temperatures * logarithm,
        energy=sums.reference + temperatures * mean,
        entropy=logarithm + mean,
        heat_capacity=second / partition - mean**2,
        density=sums.counts / partition[..., None],
    )


def select(choice: Bool[Array, " temperature"], chosen: Sums, other: Sums) -> Sums:
    return Sums(
        xp.where(choice, chosen.reference, other.reference),
        xp.where(choice[..., None], chosen.powers, other.powers),
        xp.where(choice[..., None], chosen.counts, other.counts),
    )


def frozen(
    energy: Float[Array, ""], size: Int[Array, ""] | int, counts: Float[Array, " term"]
) -> Sums:
    """At any temperature where only a ground multiplet of `size` states is populated."""
    return Sums(energy[None], size * jnp.array([[1.0, 0, 0]]), size * counts[None])


def by_diagonalising(
    hamiltonian: Hamiltonian,
    couplings: Float[Array, " term"],
    temperatures: Temperatures,
    differentiable: bool = False,
) -> Sums:
    width = jax.lax.stop_gradient(hamiltonian.width(couplings[None])[0])
    coldest = jax.lax.stop_gradient(temperatures.min())
    # Between closer eigenvalues the derivative would lose more to rounding than to merging them.
    resolution = degeneracy(width) + machine_eps() ** 0.5 * jnp.minimum(coldest, 1)
    energies, vectors, mixing = eigenbasis(hamiltonian.matrix(couplings), resolution)
    above = energies - energies[0]
    tie = jnp.where(temperatures == 0, degeneracy(width), 30 * machine_eps() * width)
    ground = above <= tie[:, None]
    inverse = 1 / (temperatures[:, None] + machine_eps() ** 1.5)
    factors = _factors(inverse * (above - ground * jax.lax.stop_gradient(above)))
    weights, powers = factors[:, 0], factors.sum(axis=2)
    counts = weights @ hamiltonian.counts((vectors.conj() * vectors).real, len(energies))
    if differentiable:
        inverse = require(
            inverse,
            (temperatures > 0) | (ground.sum(axis=1) == 1),
            "a degenerate ground state has no such derivative at T = 0. Use a temperature above "
            "zero, or break the symmetry with a small random potential.",
        )
        # The Taylor series in `mixing`, whose terms vanish but have derivatives.
        spread = inverse**2 / 2 * (factors @ (mixing.conj() * mixing).real.sum(axis=0))
        powers += spread @ np.array([[1, -2, 2], [0, 1, -4], [0, 0, 1]])  # (xᵏ e⁻ˣ)″
        mixed = vectors @ mixing
        for scale, left in (-inverse, vectors), (inverse**2 / 2, mixed):
            counts += (
                scale * weights @ hamiltonian.counts((left.conj() * mixed).real, len(energies))
            )
        # It ends at second order. A third derivative that needs more gets NaN, not a wrong number.
        powers += jnp.sum(jnp.abs(mixing.real) ** 2.5)
    return Sums(jnp.full_like(temperatures, energies[0]), powers, counts)


def by_chebyshev(
    hamiltonian: Hamiltonian,
    couplings: Float[Array, " term"],
    temperatures: Temperatures,
    wanted: Bool[Array, " temperature"],
    columns: Int[Array, "block column"],
    differentiable: bool = False,
) -> tuple[Sums, Bool[Array, ""]]:
    """The share of the basis states in `columns`, and whether the series is long enough.

    Only the diagonal of exp(−H/T) is needed, and a block of it takes a few dozen products.
    """
    states, lane = len(hamiltonian.physical), couplings[None]
    temperatures = jnp.where(wanted, temperatures, 1 / machine_eps())
    bottom, top, tight = _bounds(hamiltonian, *jax.lax.stop_gradient((lane, temperatures.min())))
    radius = (top - bottom) / 2
    nodes = radius * chebyshev.heights() / temperatures[:, None]
    coefficients = chebyshev.coefficients(_factors(nodes))
    # No moment exceeds the number of states, and the partition sum is about 1 or more.
    matters = jnp.abs(coefficients).max(axis=(0, 1)) > max(1e-9 / states, machine_eps())
    terms = jnp.max(matters * jnp.arange(1, chebyshev.TERMS + 1), initial=8)
    enough = (terms < chebyshev.TERMS - 8) & (radius / temperatures.min() < chebyshev.TERMS**2 / 8)
    enough &= tight
    terms *= enough & wanted.any()
    shifted = hamiltonian.operator(lane).shifted(bottom + radius, couplings.dtype)
    (whole,) = hamiltonian.blocks

    def add_block(total: Array, block: Int[Array, " column"]) -> tuple[Array, None]:
        units = (jnp.arange(states)[:, None] == block).astype(hamiltonian.dtype)
        moments = chebyshev.moments(lambda v: 2 / radius * shifted(v), units, terms, differentiable)
        own = [jnp.ones(len(block)), whole.occupations.rows(block), hamiltonian.pairs[block]]
        return total + moments @ jnp.column_stack(own), None

    zero = jnp.zeros((chebyshev.TERMS, hamiltonian.sites + 2))
    traces = coefficients @ jax.lax.scan(jax.checkpoint(add_block), zero, columns)[0]
    return Sums(jnp.full_like(temperatures, bottom), traces[..., 0], traces[:, 0, 1:]), enough


def _factors(x: Float[Array, "temperature state"]) -> Float[Array, "temperature 3 state"]:
    x = jnp.minimum(x, 1000)  # where e⁻ˣ is zero already, and x² cannot overflow
    return jnp.stack([jnp.ones_like(x), x, x**2], axis=1) * jnp.exp(-x)[:, None]


def _bounds(
    hamiltonian: Hamiltonian, couplings: Float[Array, "1 term"], coldest: Float[Array, ""]
) -> tuple[Float[Array, ""], Float[Array, ""], Bool[Array, ""]]:
    """Bounds on the spectrum, and whether the bottom is tight: each T of slack costs a factor e."""
    slack = jnp.minimum(coldest, 0.1) / 10
    schedule = Schedule(41, cycles=50, dtype=jnp.float32)
    operator = hamiltonian.operator(couplings)
    pair = lowest_eigenpair(operator, hamiltonian.start(0), lambda *_: slack / 10, schedule)
    # Collatz-Wielandt: H ≤ max (Ax) / x for any x > 0, where A is H with its hops made 1.
    (whole,), diagonal = hamiltonian.blocks, hamiltonian.diagonal(couplings)

    def power_step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        vector, top = state
        image = (diagonal - diagonal.min()) * vector + whole.neighbours(vector)
        ratio = jnp.max(image / vector)
        return image / (1 + image.max()) + machine_eps() ** 2, jnp.minimum(top, ratio)

    _, top = jax.lax.fori_loop(0, 12, power_step, (jnp.ones_like(diagonal), jnp.inf))
    (value,), (residual,) = pair.value, pair.residual
    return value - residual - slack, diagonal.min() + top, residual < coldest
