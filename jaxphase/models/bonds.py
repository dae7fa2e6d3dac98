"""A coupling with a value for each bond."""

import equinox as eqx
from jaxtyping import ArrayLike, Inexact

from jaxphase.models.results import summary
from jaxphase.numerics.arrays import AnyArray
from jaxphase.numerics.checks import finite_numbers


class PerBond(eqx.Module):
    values: Inexact[AnyArray, "*batch bond"]

    def __repr__(self) -> str:
        return f"per_bond({summary(self.values)})"


def per_bond(values: Inexact[ArrayLike, "*batch bond"]) -> PerBond:
    """Mark a coupling as having a value for each bond. A plain array would be a batch.

    Args:
        values: Of shape `(*batch, bonds)`, in the order of the graph's `bonds`.

    Returns:
        What a model takes as its `t`, `V`, `J` or `delta`.

    Examples:
        >>> import jaxphase as jp
        >>> jp.Spinless(4, 2, t=per_bond([1.5, 0.5, 1.5]), boundary="open").t
        per_bond(<(3,) from 0.5 to 1.5>)
    """
    return PerBond(finite_numbers(values, "a coupling for each bond"))
