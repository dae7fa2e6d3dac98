"""Whether the eigenvalue that Lanczos found is separated by a gap from the rest of the spectrum.

One Krylov space cannot resolve two eigenvalues that are closer than its residual, and looks
converged on their mixture. A second Lanczos run from a random vector rules that out, by the bounds
of Gauss quadrature (Golub and Meurant, Matrices, Moments and Quadrature with Applications, 2010).
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxphase.numerics.lanczos import Eigenpair, Lanes, Operator, Vectors, recur, rounded_to

_RESOLUTION = 1e-5  # of K's eigenvalues: a hundred roundings of float32


class _Search(NamedTuple):
    steps: Int[Array, ""]
    vectors: tuple[Vectors, Vectors]  # the last two, before they are normalised
    norms: tuple[Lanes, Lanes]
    polynomials: tuple[Lanes, Lanes]  # |pₖ| at the edge, for the same two
    total: Lanes  # Σ pₖ²
    running: Bool[Array, " lane"]


def is_isolated(
    operator: Operator,
    diagonal: Float[Array, "row column"],
    even: Bool[Array, "row #column"] | None,
    pair: Eigenpair,
    probe: Vectors,
    *,
    frustration: float,
    clearance: Lanes,
    risk: float,
    max_steps: int,
) -> Bool[Array, " lane"]:
    """True where no other eigenvalue lies below E + `clearance`, but for a chance of `risk`.

    With M the diagonal of H − E, the Jacobi iteration K = 1 − M⁻¹(H − E) has the known vector at
    1, and any such state above the edge 1 − clearance / min M. The real and imaginary parts of
    `probe` are standard normal numbers, so it rarely lacks weight on a given vector. Its Lanczos
    polynomials pₖ bound all its weight beyond the edge by 1 / Σ pₖ(edge)², as long as no Ritz value
    lies there (the Chebyshev-Markov-Stieltjes inequality). No basis is stored.

    The recurrence runs on K², which halves its overlaps. If every hop joins an `even` state to an
    odd one, K² has each state once on either sublattice, and the probe has two chances to meet it.
    """
    shifted, known = operator.shifted(pair.value, jnp.float32), rounded_to(pair.vector, "float32")
    # Hops within a sublattice can take K below −1. Their norm, added to M, keeps it above.
    metric = jnp.abs(diagonal - pair.value + frustration).astype("float32") + 1e-20
    softest = jnp.where(probe == 0, jnp.inf, metric).reshape(-1, operator.lanes).min(axis=0)
    edge = 1 - jnp.clip(clearance.astype("float32") / softest, _RESOLUTION, 1)
    inverse = 1 / metric

    def product(vector: Vectors) -> Vectors:
        return jax.lax.fori_loop(0, 2, lambda _, v: v - inverse * shifted(v), vector)

    def dot(left: Vectors, right: Vectors) -> Lanes:
        return operator.dot(left, metric * right)

    probe = rounded_to(probe, "float32") * jnp.sqrt(inverse)
    parts = [known] if even is None else [even * known, ~even * known]
    probe -= sum(operator.overlap(part, metric * probe) / dot(part, part) * part for part in parts)
    # The weight on a state is χ²-distributed, and below 1 / `enough` with a chance of `risk`.
    freedoms = len(parts) * (1 + jnp.iscomplexobj(probe))
    enough = (risk * math.gamma(1 + freedoms / 2)) ** (-2 / freedoms) / 2

    def step(search: _Search) -> _Search:
        (previous, latest), norms, (older, polynomial) = search[1:4]
        following, alpha, beta = recur(product, dot, previous * (1 / norms[0]), latest, norms[1])
        rise = (edge**2 - alpha) * polynomial - norms[1] * older
        clear = search.running & (rise > 0)  # a change of sign is a Ritz value beyond the edge
        total = search.total + jnp.where(clear, (rise / beta) ** 2, 0)
        return _Search(
            search.steps + 2,
            (latest, following),
            (norms[1], beta),
            (polynomial, rise / beta),
            total,
            clear & (total < enough),
        )

    norm = jnp.sqrt(dot(probe, probe))
    zero, vectors = jnp.zeros_like(norm), (jnp.zeros_like(probe), probe)
    start = _Search(jnp.int32(0), vectors, (zero + 1, norm), (zero, 1 / norm), norm**-2, norm > 0)
    found = jax.lax.while_loop(lambda s: s.running.any() & (s.steps < max_steps), step, start)
    return found.total >= enough
