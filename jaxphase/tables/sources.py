"""From a path, or standard input, to lines of text."""

import csv
import gzip
import io
import itertools
import sys
import warnings
import zipfile
import zlib
from contextlib import nullcontext
from pathlib import Path

from bs4.dammit import UnicodeDammit

_MOST_LINES, _LARGEST_FILE = 200_000, 16 * 2**20  # far more than a Gaussian process can take
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"  # how such files begin


def sheets(path: Path) -> dict[str, list[str]]:
    """The lines of each sheet of a workbook, by name, or those of a text file."""
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
        data = file.read(_LARGEST_FILE + 1)
    _require_small(path, len(data))
    if data.startswith(_GZIP):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(_LARGEST_FILE + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is not a whole gzip file: {error}") from None
        _require_small(path, len(data))
    if not data.strip():
        raise ValueError(
            f"{'standard input' if str(path) == '-' else path} is empty: it has no header or rows"
        )
    if data.startswith(_ZIP):
        texts = _workbook(path, data)
    else:
        decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
        texts = {"": (decoded or "").replace("\ufeff", "")}  # joined files each have that mark
    for text in texts.values():
        if "\0" in text:
            raise ValueError(f"{path} is not text, .gz or .xlsx. Save it as CSV.")
        _require_small(path, len(text), max(text.count("\n"), text.count("\r")))
    return {name: io.StringIO(text, None).read().split("\n") for name, text in texts.items()}


def _require_small(path: Path, size: int, lines: int = 0) -> None:
    if size > _LARGEST_FILE or lines > _MOST_LINES:
        limits = f"{_MOST_LINES:,} lines or {_LARGEST_FILE >> 20} MiB"
        raise ValueError(f"{path} has more than {limits}. Thin out its rows.")


def _workbook(path: Path, data: bytes) -> dict[str, str]:
    """Each sheet as it would be saved with tabs. A formula gives its last computed value."""
    import openpyxl

    texts, file = {}, io.BytesIO(data)
    try:
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
        if unpacked > 4 * _LARGEST_FILE:
            raise ValueError(f"it unpacks to more than {4 * _LARGEST_FILE >> 20} MiB")
        with warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs state them wrongly
                rows = list(itertools.islice(sheet.values, _MOST_LINES + 1))
                texts[sheet.title] = _with_tabs(rows)
    except Exception as error:  # openpyxl lets those of its zip and XML readers through
        raise ValueError(f"{path} cannot be read as an .xlsx workbook: {error}") from None
    return texts or {"": ""}


def _with_tabs(rows: list) -> str:
    text, width = io.StringIO(), max(map(len, rows), default=0)
    if len(rows) * width > _LARGEST_FILE:
        raise ValueError(f"a sheet spans more than {_LARGEST_FILE:,} cells")
    for row in rows:
        cells = ["" if cell is None else " ".join(str(cell).split()) for cell in row]
        cells += [""] * (width - len(cells))
        csv.writer(text, delimiter="\t", lineterminator="\n").writerow(cells)
    return text.getvalue()
