"""Input points, given as an array or as columns by name."""

from typing import Any

from jaxtyping import Float

from jaxphase.numerics.checks import AnyArray, array_module, finite_reals


def column_names(x: Any) -> tuple[str, ...] | None:
    return tuple(x.keys()) if hasattr(x, "keys") and getattr(x, "ndim", 2) == 2 else None


def as_points(x: Any, names: tuple[str, ...] | None) -> Float[AnyArray, "*batch input"]:
    """An array as it is, or the columns `names`, broadcast against each other and stacked."""
    given = column_names(x)
    if given is None:
        return finite_reals(x, "x")
    if names is None:
        raise ValueError("this fit's inputs have no names: give x as an array")
    if missing := [name for name in names if name not in given]:
        raise ValueError(f"x lacks the columns {missing}: it has {list(given)}")
    columns = [finite_reals(x[name], f"column {name!r}") for name in names]
    xp = array_module(columns)
    return xp.stack(xp.broadcast_arrays(*columns), axis=-1)
