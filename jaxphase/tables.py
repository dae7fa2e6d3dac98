"""Users' tables: a dict of columns, a DataFrame, or a text file as people save one."""

import csv
import io
import itertools
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

_SPACES = r"\s+"
_SEPARATORS = (";", "\t", ",", "|", _SPACES)
# Neither empty nor a comment. A spreadsheet's #DIV/0! or #N/A is a bad cell, not a comment.
_ROW = re.compile(r'[\s,;|"]*([^\s,;|"#%]|#N/A|#[A-Z/0]+[!?])')
_NOTE = re.compile(r"\s#\s[^,;|\t]*$")
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MOST_LINES, _LARGEST_FILE = 200_000, 16 * 2**20  # far more than a Gaussian process can take


def read(table: Any, wanted: Sequence[str]) -> pd.DataFrame:
    """The table, with the `wanted` columns under those names and checked to hold numbers."""
    if isinstance(table, str | os.PathLike):
        frame = _read_file(Path(table), wanted)
    elif isinstance(table, pd.DataFrame):
        frame = table
    elif hasattr(table, "items"):
        columns = {name: np.ravel(column) for name, column in table.items()}
        lengths = {name: len(column) for name, column in columns.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the table's columns differ in length: {lengths}")
        frame = pd.DataFrame(columns)
    else:
        raise TypeError(f"a table is a dict, a DataFrame or a path: got {type(table).__name__}")

    found = [_only_match(name, frame.columns) for name in wanted]
    if len(set(found)) < len(found):
        raise ValueError(f"one column cannot play two parts: got {list(wanted)}")
    frame = frame.rename(columns=dict(zip(found, wanted, strict=True)))
    for name in wanted:
        frame[name] = _numbers(frame[name])
    return frame


def label(name: Any) -> str:
    """A column's name in a sentence or on an axis."""
    return f"column {name}" if str(name).isdecimal() else str(name)


def _matches(name: Any, header: Iterable) -> list:
    """Letter case matters only where it tells columns apart, as with T and t."""
    name = str(name).strip()
    exact = [column for column in header if str(column).strip() == name]
    return exact or [column for column in header if str(column).strip().lower() == name.lower()]


def _only_match(name: str, header: Iterable) -> Any:
    matches = _matches(name, header)
    if len(matches) != 1:
        amount = "more than one column" if matches else "no column"
        raise ValueError(f"the table has {amount} named {name!r}: its columns are {list(header)}")
    return matches[0]


def _numbers(column: pd.Series) -> Float[np.ndarray, " row"]:
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.dtype.kind == "c":
        raise ValueError(f"column {column.name!r} holds complex numbers")
    values = numbers.to_numpy(float, na_value=np.nan)
    require(column, np.isfinite(values), "is not a finite number")
    return values


def require(column: pd.Series, holds: Bool[np.ndarray, " row"], complaint: str) -> None:
    """Raise an error that names the first cell for which `holds` is false."""
    if not np.all(holds):
        row = int(np.argmin(holds))
        raise ValueError(
            f"{column.index.name or 'row'} {column.index[row]}, column {column.name!r}: "
            f"{str(column.iloc[row])!r} {complaint}"
        )


def _lines(path: Path) -> list[str]:
    limits = f"{_MOST_LINES:,} lines or {_LARGEST_FILE >> 20} MiB"
    too_large = ValueError(f"{path} has more than {limits}. Thin out its rows.")
    not_text = ValueError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.")
    if path.stat().st_size > _LARGEST_FILE:
        raise too_large
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise not_text from None
    if "\0" in text:  # at which pandas would cut a number short
        raise not_text
    if text.count("\n") > _MOST_LINES:
        raise too_large
    return text.split("\n")


def _read_file(path: Path, wanted: Sequence[str]) -> pd.DataFrame:
    """The cells as text, indexed by line number."""
    lines = _lines(path)
    numbered = all(str(name).isdecimal() for name in wanted)
    first, separator, header = (_number_columns if numbered else _find_header)(lines, wanted)
    rows = {
        number: _NOTE.sub("", line)
        for number, line in enumerate(lines[first:], first + 1)
        if _ROW.match(line) and line not in lines[first - 1 : first]  # joined files repeat a header
    }
    if not rows:
        raise ValueError(f"{path} has no rows below its header")
    cells = pd.DataFrame()
    with suppress(pd.errors.ParserError):
        cells = _split(list(rows.values()), separator, len(header))
    if len(cells) != len(rows):
        raise ValueError(f"{path} has a quotation mark that is not closed on its line")
    cells.index = pd.Index(list(rows), name="line")
    cells, spare = cells.iloc[:, : len(header)], (cells.iloc[:, len(header) :] != "").any(axis=1)
    if spare.any():
        raise ValueError(f"line {spare.idxmax()} has more cells than there are columns, {header}")
    cells = _with_decimal_points(cells)
    return cells.replace("\N{MINUS SIGN}", "-", regex=True).set_axis(header, axis="columns")


def _with_decimal_points(cells: pd.DataFrame) -> pd.DataFrame:
    """A comma that may group thousands counts only if others cannot, and no number has a point."""
    sign, power = r"^([-+−]?)", r"([eE].*)?$"
    clear = re.compile(rf"{sign}(?![1-9]\d{{0,2}},\d{{3}}$)(\d*),(\d+){power}")
    point = re.compile(rf"{sign}\d*\.\d+{power}")
    texts = cells.to_numpy().ravel()
    if any(map(clear.match, texts)) and not any(map(point.match, texts)):
        return cells.replace(",", ".", regex=True)
    return cells.replace(clear, r"\1\2.\3\4", regex=True)


def _cells(line: str, separator: str) -> list[str]:
    if separator == _SPACES:
        line, separator = " ".join(line.split()), " "
    split = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in split]


def _number_columns(lines: list[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    """As `_find_header`, for columns that are counted: from 1, or from 0 if a 0 is wanted.

    The rows begin at the first line that is as long as the next and has a number in a wanted cell.
    """
    origin = min(1, *map(int, wanted))
    rows = [(n, _NOTE.sub("", line)) for n, line in enumerate(lines[:400]) if _ROW.match(line)]

    def merit(separator: str) -> tuple[int, int]:
        cells = [cell for _, line in rows for cell in _cells(line, separator)]
        return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells), -len(cells)

    separator = max(_SEPARATORS, key=merit)
    for (number, line), (_, below) in itertools.pairwise(rows):
        cells = {str(n): cell for n, cell in enumerate(_cells(line, separator), origin)}
        numeric = any(_NUMBER.fullmatch(cells.get(str(name), "")) for name in wanted)
        if numeric and (len(cells) == len(_cells(below, separator)) or _NUMBER.match(line.strip())):
            if _counts_columns([cell for cell in cells.values() if cell]):
                raise ValueError(
                    f"line {number + 1}, {line!r}, may be a header of numbers or a row. "
                    "Delete it, or give the columns names."
                )
            return number, separator, list(cells)
    raise ValueError(f"no rows have numbers in the columns {list(wanted)}")


def _counts_columns(cells: list[str]) -> bool:
    return any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))


def _find_header(lines: list[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line after the header, the rows' separator, and the column names.

    A title may mention the wanted columns too, but does not match the row below it cell for cell.
    """

    def candidates() -> Iterable[tuple[tuple, tuple[int, str, list[str]]]]:
        for number, line in enumerate(lines[:200]):
            row = next(filter(_ROW.match, lines[number + 1 : number + 200]), "")
            for for_header, for_rows in itertools.product(_SEPARATORS, repeat=2):
                header = _cells(line.lstrip("#% "), for_header)
                named = sum(bool(_matches(name, header)) for name in wanted)
                below = _cells(row, for_rows)
                fits = len(below) == len(header) and not any(_matches(n, below) for n in wanted)
                merit = named, fits, not line.startswith("#"), for_header == for_rows
                yield merit, (number + 1, for_rows, header)

    (named, *_), best = max(candidates(), key=lambda candidate: candidate[0])
    if not named:
        raise ValueError(
            f"no header names the columns {list(wanted)}: the file begins {lines[0][:80]!r}. "
            "If it has none, give the columns by number, from 1."
        )
    return best


def _split(lines: list[str], separator: str, width: int) -> pd.DataFrame:
    # Room for the longest row, of which pandas would otherwise drop the end.
    pattern = separator if separator == _SPACES else re.escape(separator)
    width = max(width, *(len(re.split(pattern, line)) for line in lines))
    cells = pd.read_csv(
        io.StringIO("\n".join(lines)),
        sep=separator,
        names=range(width),
        index_col=False,
        dtype=str,
        keep_default_na=False,
        skipinitialspace=True,
    )
    return cells.map(str.strip)
