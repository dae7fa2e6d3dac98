"""From a user's table and question to the numbers that a search takes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxphase import tables
from jaxphase.numerics.checks import finite_reals


class Problem(NamedTuple):
    inputs: dict[str, Float[np.ndarray, " row"]]  # any coordinate, the controls, then the rest
    target: Float[np.ndarray, " row"]
    error: Float[np.ndarray, " row"] | None
    scans: list[tuple[float, float]]  # for each control
    fixed: tuple[float, ...]  # the values of the rest


def pose(
    table: Any,
    *,
    target: str,
    minimize: str | None,
    zero: bool,
    scan: Mapping[str, tuple[float, float]],
    controls: int,
    at: Mapping[str, float] | None,
    error: str | None,
) -> Problem:
    if (minimize is None) != bool(zero):
        raise ValueError(
            "say what a transition is, in one way: minimize names the column over which the "
            "target has its minimum, and zero asks where the target changes sign"
        )
    scans = _ranges(scan, controls)
    fixed = {
        name: float(finite_reals(value, f"at[{name!r}]")) for name, value in (at or {}).items()
    }
    varied = [*scan] if minimize is None else [minimize, *scan]
    outputs = [target] if error is None else [target, error]

    frame = tables.read(table, [*outputs, *varied, *fixed])
    for name in varied:
        if (distinct := frame[name].nunique()) < 3:
            raise ValueError(
                f"column {name!r} needs at least 3 different values: it has {distinct}"
            )
    if error is not None:
        tables.require(
            frame[error], frame[error].to_numpy() >= 0, "is negative, so it is no error bar"
        )
    for name, value in list(fixed.items()):
        if frame[name].nunique() == 1:
            if not np.isclose(frame[name].iloc[0], value, rtol=1e-9, atol=0):
                raise ValueError(
                    f"column {name!r} is always {frame[name].iloc[0]:g}, "
                    f"so the table says nothing about {name} = {value:g}"
                )
            del fixed[name]
    inputs = [*varied, *fixed]
    frame = frame.drop_duplicates([*inputs, *outputs])
    _refuse_hidden_inputs(frame, inputs, outputs)
    # In one order, shuffled rows round alike and so give the same kernel.
    frame = frame.sort_values([*inputs, *outputs])
    columns = {name: frame[name].to_numpy() for name in inputs}
    errors = None if error is None else frame[error].to_numpy()
    return Problem(columns, frame[target].to_numpy(), errors, scans, tuple(fixed.values()))


def _ranges(scan: Mapping[str, tuple[float, float]], count: int) -> list[tuple[float, float]]:
    if not isinstance(scan, Mapping) or list(map(np.shape, scan.values())) != [(2,)] * count:
        wanted = {
            1: "one column and its range, as in {'T': (0, 2)}; `diagram` takes two",
            2: "two columns and their ranges, as in {'T': (0, 2), 'g': (-1, 1)}",
        }
        raise ValueError(f"scan takes {wanted[count]}: got {scan!r}")
    ranges = [sorted(finite_reals(ends, "the scan's range").tolist()) for ends in scan.values()]
    for low, high in ranges:
        if low == high:
            raise ValueError(f"the scan's range is empty: both its ends are {low:g}")
    return [(low, high) for low, high in ranges]


def _refuse_hidden_inputs(frame: pd.DataFrame, inputs: list[str], outputs: list[str]) -> None:
    """A forgotten input would otherwise pass for noise, and its phases be averaged."""
    repeats = frame.duplicated(inputs).sum()
    for name in frame.columns.difference([*inputs, *outputs], sort=False):
        values = frame[[name]].iloc[:, 0]
        # A control returns to each of its values; a row number or another result does not.
        control = 1 < values.nunique() <= len(frame) // 3
        if control and frame.duplicated([*inputs, name]).sum() < repeats:
            raise ValueError(
                f"rows with the same {' and '.join(map(str, inputs))} differ in column {name!r}. "
                f"Say where to hold it, with at={{{name!r}: ...}} or --at {name}=..., "
                "or keep only the rows of one value."
            )
