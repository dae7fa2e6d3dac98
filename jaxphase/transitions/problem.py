"""From a user's table and question to the numbers that a search takes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxphase import tables
from jaxphase.numerics.checks import finite_reals


class Problem(NamedTuple):
    inputs: dict[str, Float[np.ndarray, " row"]]  # the coordinate, the control, then the rest
    target: Float[np.ndarray, " row"]
    scan: tuple[float, float]
    fixed: tuple[float, ...]  # the values of the rest


def pose(
    table: Any,
    target: str,
    minimize: str,
    scan: Mapping[str, tuple[float, float]],
    at: Mapping[str, float],
) -> Problem:
    if not isinstance(scan, Mapping) or [np.shape(ends) for ends in scan.values()] != [(2,)]:
        raise ValueError(
            f"scan takes one column and its range, as in {{'T': (0, 2)}}: got {scan!r}"
        )
    ((control, ends),) = scan.items()
    low, high = sorted(finite_reals(ends, "the scan's range").tolist())
    if low == high:
        raise ValueError(f"the scan's range is empty: both its ends are {low:g}")
    fixed = {name: float(finite_reals(value, f"at[{name!r}]")) for name, value in at.items()}

    frame = tables.read(table, [target, minimize, control, *fixed])
    for name in minimize, control:
        if (distinct := frame[name].nunique()) < 3:
            raise ValueError(
                f"column {name!r} needs at least 3 different values: it has {distinct}"
            )
    for name, value in list(fixed.items()):
        if frame[name].nunique() == 1:
            if not np.isclose(frame[name].iloc[0], value, rtol=1e-9, atol=0):
                raise ValueError(
                    f"column {name!r} is always {frame[name].iloc[0]:g}, "
                    f"so the table says nothing about {name} = {value:g}"
                )
            del fixed[name]
    inputs = [minimize, control, *fixed]
    _refuse_hidden_inputs(frame, inputs, target)
    # In one order, shuffled rows round alike and so give the same kernel.
    frame = frame.sort_values([*inputs, target])
    columns = {name: frame[name].to_numpy() for name in inputs}
    return Problem(columns, frame[target].to_numpy(), (low, high), tuple(fixed.values()))


def _refuse_hidden_inputs(frame: pd.DataFrame, inputs: list[str], target: str) -> None:
    """A forgotten input would otherwise pass for noise, and its phases be averaged."""
    repeats = frame.duplicated(inputs).sum()
    for name in frame.columns.difference([*inputs, target], sort=False):
        values = frame[[name]].iloc[:, 0]
        # A control returns to each of its values; a row number or another result does not.
        control = 1 < values.nunique() <= len(frame) // 3
        if control and frame.duplicated([*inputs, name]).sum() < repeats:
            raise ValueError(
                f"rows with the same {' and '.join(inputs)} differ in column {name!r}. Say where "
                f"to hold it, with at={{{name!r}: ...}} or --at {name}=..., "
                "or keep only the rows of one value."
            )
