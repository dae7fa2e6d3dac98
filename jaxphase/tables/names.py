"""Which of a table's columns a user means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

from jaxphase.tables.numbers import PLUS_MINUS

_UNIT = re.compile(rf"(?<=.)(?:[\[(].*[\])]|(?:{PLUS_MINUS.pattern}).*)$")


def label(name: Any) -> str:
    """A column's name in a sentence or on an axis."""
    return f"column {name}" if str(name).isdecimal() else str(name)


def shown(text: Any) -> str:
    """A line, a cell or a list of them, short enough for a message."""
    return whole if len(whole := repr(text)) <= 300 else f"{whole[:300]}…"


def _bare(name: Any) -> str:
    return "".join(unicodedata.normalize("NFKC", str(name)).split()).strip("*`")


def matches(name: Any, header: Iterable) -> list[int]:
    """Spaces, a unit in brackets and letter case matter only where they tell columns apart."""
    header, bare = list(header), _bare(name)
    if exact := [i for i, column in enumerate(header) if str(column).strip() == str(name).strip()]:
        return exact
    whole = list(map(_bare, header))
    unitless = [_UNIT.sub("", column[:300]) for column in whole]
    for spell in str, str.casefold:
        for columns in whole, unitless:
            if found := [i for i, column in enumerate(columns) if spell(column) == spell(bare)]:
                return found
    return []


def only_match(name: Any, header: Iterable) -> int:
    header = list(header)
    if len(found := matches(name, header)) != 1:
        amount = "more than one column" if found else "no column"
        raise ValueError(
            f"the table has {amount} named {name!r}: its columns are {shown(header)}."
            + reshaping_advice(header)
        )
    return found[0]


def reshaping_advice(header: list) -> str:
    """For columns whose names differ only in a number, as 1.5, 1.6, 1.7 or T=1.5, T=1.6, T=1.7."""
    patterns = [re.sub(r"-?\d+(?:[.,]\d+)?", "0", str(name)) for name in header]
    counts = Counter(pattern for pattern in patterns if "0" in pattern)
    if max(counts.values(), default=0) < 3:
        return ""
    others = [name for name, pattern in zip(header, patterns, strict=True) if counts[pattern] < 3]
    return (
        " It seems to have a column for each value of a control. Reshape it to one row for each "
        "point, with that value as a number in a column of its own, as by pandas' "
        f"table.melt(id_vars={shown(others)}, var_name=CONTROL, value_name=TARGET)."
    )
