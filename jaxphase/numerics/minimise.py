"""The one minimisation loop, over any optax transformation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int


class Evaluation(NamedTuple):
    """What an objective knows at one point."""

    value: Float[Array, ""]
    gradient: Array
    error: Float[Array, ""]  # how far from converged, on the scale of the tolerance
    extras: dict[str, Any]  # results, which the optimiser is also offered as `extras=`


class Minimum(NamedTuple):
    point: Array
    evaluation: Evaluation
    steps: Int[Array, ""]


def minimise(
    objective: Callable[..., Evaluation],
    start: Array,
    optimizer: optax.GradientTransformation,
    *,
    tolerance: float | Array,
    max_steps: int | Array,
    patience: int | Array | None = None,
    hint: Array | None = None,
) -> Minimum:
    """The first point whose error is within `tolerance`, or else the lowest one visited.

    With `patience`, it also stops once that many steps have lowered the value by less than
    `tolerance`. If no point has a finite value, the value and the error are infinite.

    With a `hint`, the objective takes one too, and leaves a better one among its extras: a start
    for an iteration of its own, which does not change its result.
    """
    optimizer = optax.with_extra_args_support(optimizer)

    @jax.jit  # traced once, however often it is called below
    def evaluate(point: Array, hint: Array | None) -> Evaluation:
        return objective(point) if hint is None else objective(point, hint)

    @jax.custom_jvp
    def with_slope(point: Array) -> Array:
        return evaluate(point, hint).value

    with_slope.defjvps(lambda change, _, point: jnp.vdot(evaluate(point, hint).gradient, change))

    def value(point: Array, extras: Any = None) -> Array:
        return with_slope(point)

    def step(state: tuple) -> tuple:
        point, optimizer_state, best, milestone, latest = state
        here = evaluate(point, latest)
        keep = (here.error <= tolerance) | (here.value < best.evaluation.value)
        kept = optax.tree.where(keep, (point, here), (best.point, best.evaluation))
        gained = here.value < milestone[0] - tolerance
        milestone = optax.tree.where(gained, (here.value, best.steps), milestone)
        offered = {"value": here.value, "grad": here.gradient, "value_fn": value}
        # A line search refuses any keyword that `value` does not take, so ours share one.
        updates, optimizer_state = optimizer.update(
            here.gradient, optimizer_state, point, extras=here.extras, **offered
        )
        return (
            point + updates,
            optimizer_state,
            Minimum(kept[0], kept[1], best.steps + 1),
            milestone,
            here.extras.get("hint"),
        )

    def unfinished(state: tuple) -> Array:
        _, _, best, (_, gained_at), _ = state
        stalled = patience is not None and best.steps - gained_at > patience
        return (best.evaluation.error > tolerance) & (best.steps < max_steps) & ~jnp.bool_(stalled)

    # Starting from a placeholder keeps the objective out of the program a second time.
    unknown = optax.tree.full_like(evaluate.eval_shape(start, hint), jnp.inf)
    best = Minimum(start, unknown, jnp.int32(0))
    state = start, optimizer.init(start), best, (unknown.value, best.steps), hint
    return jax.lax.while_loop(unfinished, step, state)[2]
