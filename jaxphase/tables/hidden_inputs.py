"""A column that a question forgot would pass for noise, and its phases be averaged."""

import numpy as np
import pandas as pd

_MOST_BLOCKS = 5000  # that are compared, since the time grows as their square


def hidden_input(
    frame: pd.DataFrame, inputs: list[str], outputs: list[str]
) -> tuple[str, str] | None:
    """The name of such a column, and a sentence that says how it shows."""
    repeats = frame.duplicated(inputs).sum()
    for name in frame.columns.difference([*inputs, *outputs], sort=False):
        values = frame[[name]].iloc[:, 0]
        # A control returns to each of its values; a row number or another result does not.
        control = 1 < values.nunique() <= len(frame) // 3
        repeated = control and frame.duplicated([*inputs, name]).sum() < repeats
        if repeated or (name in frame.attrs["blocks"] and _overlap(frame, name, inputs)):
            alike = "the same" if repeated else "overlapping ranges of"
            shared = " and ".join(map(str, inputs))
            return name, f"rows with {alike} {shared} differ in column {name!r}."
    return None


def _overlap(frame: pd.DataFrame, block: str, inputs: list[str]) -> bool:
    """Whether two blocks cover some of the same ground, even if on different grids."""
    groups = frame.groupby(block)[inputs]
    low, high = groups.min().to_numpy(), groups.max().to_numpy()
    for index in range(1, min(len(low), _MOST_BLOCKS)):
        # Ranges that only touch continue each other. A single value is shared or not.
        start, end = np.maximum(low[:index], low[index]), np.minimum(high[:index], high[index])
        single = (low[:index] == high[:index]) & (low[index] == high[index])
        if ((start < end) | (single & (start == end))).all(axis=1).any():
            return True
    return False
