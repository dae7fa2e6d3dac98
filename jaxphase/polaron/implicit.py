"""Scans in a given space, as functions that JAX can transform."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxphase.numerics.batch import batch_map
from jaxphase.numerics.checks import AnyArray, ConvergenceError, no_tangent, require
from jaxphase.numerics.mapping import each, each_tangent, fold_vmap
from jaxphase.polaron.hamiltonian import Space
from jaxphase.polaron.reduced import Minimum
from jaxphase.polaron.scan import Grids, Rows, Scan, run_scan, state_chunks
from jaxphase.polaron.states import Hint, Point, observe

Triple = tuple[Float[AnyArray, "..."], Float[AnyArray, "..."], Float[AnyArray, "..."]]
Observable = Callable[[Space, Point, Hint], Triple]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def scan(tolerance: float, space: Space, rows: Rows, grids: Grids | None) -> Scan:
    def run(space: Space, rows: Rows, grids: Grids | None) -> Scan:
        found = run_scan(space, tolerance, rows, grids, polish=True)
        return require(
            found,
            found.shortfall <= tolerance,
            f"the given space does not meet tolerance={tolerance:g} here. Build it for couplings "
            "and momenta that cover these, by jaxphase.polaron.space, or raise the tolerance",
            ConvergenceError,
        )

    return fold_vmap(run, rows, grids, shared=(space,))


@scan.defjvp
def _scan_jvp(tolerance: float, primals: tuple, tangents: tuple) -> tuple[Scan, Scan]:
    (space, rows, grids), (_, change, shift) = primals, tangents
    found = scan(tolerance, *primals)
    minimum = found.minimum
    tangent = jax.tree.map(lambda x: no_tangent(x) if x.dtype == bool else jnp.zeros_like(x), found)

    items = *_bottom(rows, minimum), change
    drift = batch_map(_drifts, (space,), items, state_chunks(space))
    tangent = tangent._replace(minimum=tangent.minimum._replace(momentum=drift))
    if grids is None:
        return found, tangent

    # Where nothing is bound, the band is the ground state plus a free phonon.
    bound, item = found.bound.ravel(), jnp.repeat(jnp.arange(len(rows)), grids.shape[1])
    points = Point(rows[item], jnp.where(bound, grids.ravel(), minimum.momentum[item]))
    ceiling = jnp.where(bound, found.energy.ravel(), minimum.energy[item])
    hints = Hint(minimum.momentum[item], minimum.energy[item], ceiling)
    changes = Point(change[item], bound * shift.ravel())
    energy, residue, _ = _slopes(observe, space, points, hints, changes)
    energy, residue = energy + ~bound * change[item, 0], bound * residue
    shape = grids.shape
    return found, tangent._replace(energy=energy.reshape(shape), residue=residue.reshape(shape))


def at_minimum(space: Space, rows: Rows, minimum: Minimum) -> Triple:
    """The energy, the residue and E″(K)."""
    return _at_points(space, *_bottom(rows, minimum))


def _bottom(rows: Rows, minimum: Minimum) -> tuple[Point, Hint]:
    hint = Hint(minimum.momentum, minimum.energy, minimum.energy)
    return Point(rows, minimum.momentum), hint


def _curved(space: Space, point: Point, hint: Hint) -> Triple:
    def along(momentum: Array) -> Triple:
        return observe(space, point._replace(momentum=momentum), hint)

    (energy, residue, _), (*_, curvature) = jax.jvp(along, (point.momentum,), (1.0,))
    return energy, residue, curvature


@jax.custom_jvp
def _at_points(space: Space, points: Point, hints: Hint) -> Triple:
    return batch_map(_all_curved, (space,), (points, hints), state_chunks(space), label="masses")


def _all_curved(space: Space, points: Point, hints: Hint) -> Triple:
    return each(functools.partial(_curved, space), points, hints)


@_at_points.defjvp
def _at_points_jvp(primals: tuple, tangents: tuple) -> tuple[Triple, Triple]:
    space, points, hints = primals
    return _at_points(space, points, hints), _slopes(_curved, space, points, hints, tangents[1])


def _slopes(
    function: Observable, space: Space, points: Point, hints: Hint, changes: Point
) -> Triple:
    items = points, hints, changes
    return batch_map(_all_slopes, (space,), items, state_chunks(space), function=function)


def _all_slopes(space: Space, *items: tuple, function: Observable) -> Triple:
    def slopes(point: Point, hint: Hint, change: Point) -> Triple:
        return jax.jvp(lambda point: function(space, point, hint), (point,), (change,))[1]

    return each_tangent(slopes, *items)


def _drifts(space: Space, *items: tuple) -> Float[Array, " item"]:
    """A minimum moves so as to keep the slope at zero, unless symmetry pins it to 0 or π."""

    def drift(point: Point, hint: Hint, change: Array) -> Array:
        _, follow = jax.linearize(lambda point: observe(space, point, hint)[2], point)
        tilt, curvature = (
            follow(Point(change, jnp.zeros(()))),
            follow(Point(jnp.zeros(4), jnp.ones(()))),
        )
        free = (point.momentum > 0) & (point.momentum < jnp.pi)
        return -tilt * (free / jnp.where(free, curvature, 1))

    return each_tangent(drift, *items)
