"""From a user's tables to one curve for each size and target."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxphase import tables
from jaxphase.numerics.arrays import AnyArray
from jaxphase.numerics.checks import finite_reals

MOST_SIZES, FEWEST_CONTROLS = 64, 3


class Curves(NamedTuple):
    """One target, sorted by size and then by control."""

    name: str
    control: Float[np.ndarray, " row"]
    size: Float[np.ndarray, " row"]
    y: Float[np.ndarray, " row"]
    error: Float[np.ndarray, " row"] | None

    @property
    def sizes(self) -> Float[np.ndarray, " size"]:
        return np.unique(self.size)

    def take(self, rows: AnyArray) -> "Curves":
        error = None if self.error is None else self.error[rows]
        return Curves(self.name, self.control[rows], self.size[rows], self.y[rows], error)


def read_curves(
    table: Any,
    targets: Sequence[str],
    errors: Sequence[str | None],
    control: str,
    size: str | None,
    sizes: Sequence[float] | None,
    rows: tables.Selection | None,
    skip_missing: bool,
) -> list[Curves]:
    parts = list(table) if isinstance(table, list | tuple) else [table]
    if (size is None) == (sizes is None):
        raise ValueError(
            "give the sizes in one way: size (--size) names their column, and sizes (--sizes) "
            "lists one for each file"
        )
    given = None if sizes is None else np.ravel(finite_reals(sizes, "sizes"))
    if not parts or (given is not None and len(given) != len(parts)):
        count = "" if given is None else f" and {len(given)} sizes"
        raise ValueError(
            f"each table holds one size, as listed by --sizes 8,16,32: got {len(parts)} tables"
            f"{count}. A table with several sizes needs a row for each point, and a size column."
        )
    if given is not None and given.min() <= 0:
        raise ValueError(f"sizes must be positive: got {given.tolist()}")
    if given is not None:
        _require_in_order(parts, given.tolist())

    inputs = [control] if size is None else [size, control]
    bars = list(dict.fromkeys(filter(None, errors)))
    frames = []
    for index, part in enumerate(parts):
        try:
            frames.append(_frame(part, inputs, targets, bars, rows, skip_missing))
        except ValueError as error:
            where = f"table {index + 1}" if hasattr(part, "items") else part
            raise ValueError(f"in {where}: {error}" if len(parts) > 1 else str(error)) from None
    lengths = np.repeat(given, list(map(len, frames))) if given is not None else None
    lengths = _joined(frames, str(size)) if lengths is None else lengths
    controls = _joined(frames, control)
    _require_curves(controls, lengths, control)
    return [
        _curves(name, controls, lengths, _joined(frames, name), _bars(frames, name, error))
        for name, error in zip(targets, errors, strict=True)
    ]


def _require_in_order(parts: list, sizes: list[float]) -> None:
    """A shell sorts L8.dat after L16.dat."""
    names = [Path(part).name if isinstance(part, str | Path) else "" for part in parts]
    named = [set(map(float, re.findall(r"\d+", name))) & set(sizes) for name in names]
    own = [numbers.pop() for numbers in named if len(numbers) == 1]
    if own != sizes and sorted(own) == sorted(sizes):
        pairs = ", ".join(f"{name} has {size:g}" for name, size in zip(names, sizes, strict=True))
        raise ValueError(f"the sizes are not in the order of the files' names: {pairs}")


def _frame(
    table: Any,
    inputs: list[str],
    targets: Sequence[str],
    bars: list[str],
    rows: tables.Selection | None,
    skip_missing: bool,
) -> pd.DataFrame:
    wanted = [*inputs, *targets, *bars]
    frame = tables.read(table, wanted, rows, skip_missing)
    for name in inputs[:-1]:
        tables.require(frame[name], frame[name].to_numpy() > 0, "is not positive, so it is no size")
    for name in bars:
        tables.require(
            frame[name], frame[name].to_numpy() >= 0, "is negative, so it is no error bar"
        )
    written = [name for name in map(tables.error_of, wanted) if name in frame]
    frame = frame.drop_duplicates(wanted)
    if hidden := tables.hidden_input(frame, inputs, [*targets, *bars, *written]):
        name, complaint = hidden
        raise ValueError(
            f"{complaint} Keep the rows of one value, with rows={{{name!r}: ...}} or "
            f"--rows {name}=..."
        )
    return frame


def _joined(frames: list[pd.DataFrame], name: str) -> Float[np.ndarray, " row"]:
    return np.concatenate([frame[name].to_numpy(float) for frame in frames])


def _bars(frames: list[pd.DataFrame], target: str, error: str | None) -> np.ndarray | None:
    name = error or tables.error_of(target)
    return _joined(frames, name) if all(name in frame for frame in frames) else None


def _require_curves(controls: np.ndarray, sizes: np.ndarray, name: str) -> None:
    counts = pd.Series(controls).groupby(sizes).nunique()
    if len(counts) > MOST_SIZES:
        raise ValueError(
            f"a collapse takes up to {MOST_SIZES} sizes: got {len(counts)}. Is that the right "
            "column? If so, keep fewer, evenly spaced in log L."
        )
    if counts.max() < FEWEST_CONTROLS:
        raise ValueError(
            f"column {name!r} needs at least {FEWEST_CONTROLS} different values at one size: "
            f"it has {counts.max()}"
        )


def _curves(
    name: str, control: np.ndarray, size: np.ndarray, y: np.ndarray, error: np.ndarray | None
) -> Curves:
    if np.ptp(y) == 0:
        raise ValueError(f"column {name!r} is always {y[0]:g}, so there is nothing to collapse")
    if error is not None:
        # Where every sample agreed, the error is below the resolution, and not zero.
        error = np.where(error > 0, error, error[error > 0].min()) if error.any() else None
    # A repeated row is a copy, not a second measurement.
    order = np.unique(np.column_stack([size, control, y]), axis=0, return_index=True)[1]
    return Curves(name, control, size, y, error).take(order)
