"""From a user's table and question to the numbers that a search takes."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxphase import tables
from jaxphase.numerics.checks import finite_reals


class Problem(NamedTuple):
    question: Literal["minimize", "zero", "peak"]
    inputs: dict[str, Float[np.ndarray, " row"]]  # any coordinate, the controls, then the rest
    name: str  # of the target
    target: Float[np.ndarray, " row"]
    error: Float[np.ndarray, " row"] | None
    scans: list[tuple[float, float]]  # for each control
    fixed: tuple[float, ...]  # the values of the rest

    def without(self, row: int) -> "Problem":
        kept = np.arange(len(self.target)) != row
        inputs = {name: column[kept] for name, column in self.inputs.items()}
        target, error = self.target[kept], None if self.error is None else self.error[kept]
        return self._replace(inputs=inputs, target=target, error=error)


def pose(
    table: Any,
    *,
    target: str,
    minimize: str | None,
    zero: bool,
    peak: bool,
    scan: Mapping[str, tuple[float, float]],
    controls: int,
    at: Mapping[str, float] | None,
    error: str | None,
    minus: str | None,
    rows: tables.Selection | None,
    skip_missing: bool,
) -> Problem:
    if (minimize is not None) + bool(zero) + bool(peak) != 1:
        raise ValueError(
            "say what a transition is, in one way: minimize names the column over which the "
            "target has its minimum, zero asks where the target vanishes, and peak where it peaks"
        )
    scans = _ranges(scan, controls)
    fixed = {
        name: float(finite_reals(value, f"at[{name!r}]")) for name, value in (at or {}).items()
    }
    varied = [*scan] if minimize is None else [minimize, *scan]
    outputs = [name for name in (target, error, minus) if name is not None]
    # What is subtracted may be an input as well.
    outputs = outputs[:-1] if minus in [*varied, *fixed] else outputs
    frame = tables.read(table, [*outputs, *varied, *fixed], rows, skip_missing)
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
    written = [name for name in map(tables.error_of, [*outputs, *inputs]) if name in frame]
    frame = frame.drop_duplicates([*inputs, *outputs])
    if hidden := tables.hidden_input(frame, inputs, outputs + written):
        name, complaint = hidden
        raise ValueError(
            f"{complaint} Say where to hold it, with at={{{name!r}: ...}} or --at {name}=..., or "
            f"keep the rows of one value, with rows={{{name!r}: ...}} or --rows {name}=... If it "
            "is the system's size, try collapse, which does finite-size scaling"
        )
    # In one order, shuffled rows round alike and so give the same kernel.
    frame = frame.sort_values([*inputs, *outputs])
    columns = {name: frame[name].to_numpy() for name in inputs}
    values = frame[target].to_numpy() - (0 if minus is None else frame[minus].to_numpy())
    own = [tables.error_of(name) for name in (target, minus) if name is not None]
    bars = [name for name in own if name in written] if error is None else [error]
    errors = np.hypot.reduce(frame[bars].to_numpy(), axis=1) if bars else None
    name = tables.label(target) + ("" if minus is None else f" − {tables.label(minus)}")
    question: Any = "zero" if zero else "peak" if peak else "minimize"
    return Problem(question, columns, name, values, errors, scans, tuple(fixed.values()))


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
