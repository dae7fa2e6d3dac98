"""How eigenvectors follow a change of their matrix, in forms that survive degeneracy."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact

from jaxphase.numerics.checks import full_precision
from jaxphase.numerics.lanczos import Operator, Vectors
from jaxphase.numerics.linear import solve_response


class Eigenbasis(NamedTuple):
    """V†HV = diag(levels) + mixing.

    Degenerate levels have no smooth eigenvectors, but their span is smooth. What a change of H
    does within it goes into `mixing`, which is zero but has a derivative.
    """

    levels: Float[Array, " level"]
    vectors: Inexact[Array, "state level"]
    mixing: Inexact[Array, "level level"]


def close(levels: Float[Array, " level"], resolution: Array) -> Bool[Array, "level level"]:
    return jnp.abs(levels - levels[:, None]) <= resolution


def rotation(
    levels: Float[Array, " level"], overlaps: Inexact[Array, "level level"], resolution: Array
) -> Inexact[Array, "level level"]:
    """V†dV from the `overlaps` V†dH V, to first order, between levels that are resolved."""
    alike = close(levels, resolution)
    return jnp.where(alike, 0, overlaps / jnp.where(alike, 1, levels - levels[:, None]))


@jax.custom_jvp
def eigenbasis(matrix: Inexact[Array, "state state"], resolution: Float[Array, ""]) -> Eigenbasis:
    """`eigh` with a derivative that is finite at degenerate levels: those within `resolution`."""
    levels, vectors = jnp.linalg.eigh(matrix, symmetrize_input=False)
    return Eigenbasis(levels, vectors, jnp.zeros_like(matrix))


@eigenbasis.defjvp
@full_precision()
def _eigenbasis_jvp(primals: tuple, tangents: tuple) -> tuple[Eigenbasis, Eigenbasis]:
    basis, resolution = eigenbasis(*primals), primals[1]
    push = tangents[0] @ basis.vectors
    overlaps = basis.vectors.conj().T @ push
    partners = close(basis.levels, resolution) & ~jnp.eye(len(overlaps), dtype=bool)
    turn = rotation(basis.levels, overlaps, resolution)
    # This adds zero, but makes the vectors' second derivative right.
    turn += rotation(basis.levels, basis.mixing @ turn - turn @ basis.mixing, resolution)
    return basis, Eigenbasis(
        levels=jnp.sum(basis.vectors.conj() * push, axis=0).real,
        vectors=basis.vectors @ turn,
        mixing=jnp.where(partners, overlaps, 0),
    )


def outside_tangent(
    operator: Operator,
    level: Float[Array, ""],
    push: Vectors,
    levels: Float[Array, " known"],
    vectors: Inexact[Array, "known row column"],
    exists: Bool[Array, ""] | bool = True,
) -> Vectors:
    """The part of dx outside the known `vectors`, which include x and all below it.

    It solves (H − level) dx = −dH x there, with `push` = dH x, for a single problem.
    """
    shifted = operator.shifted(level[None], level.dtype)

    def within(vector: Vectors, weights: Array | int) -> Vectors:
        overlaps = jnp.sum(vectors.conj() * vector, axis=(1, 2))
        return jnp.sum((weights * overlaps)[:, None, None] * vectors, axis=0)

    def definite(vector: Vectors) -> Vectors:
        return shifted(vector) + within(vector, 1 + level - levels)

    return solve_response(definite, within(push, 1) - push, definite=True, exists=exists)
