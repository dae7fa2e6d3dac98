"""Our own files: `.npz` archives with a JSON header, written atomically and read without pickle."""

import json
import os
import secrets
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias, TypeVar

import numpy as np

FORMAT = 1
PathLike: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")

_CONVENTIONS = "t = k_B = hbar = 1, lattice spacing 1, results are totals"
_LARGEST = 2**31  # bytes, unpacked
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError, OSError)
_NONSENSE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    tokenize.TokenError,
)


def require_writable(path: PathLike) -> None:
    """For a complaint before the work rather than after it."""
    target = Path(path)
    allowed = all(os.access(part, os.W_OK) for part in (target.parent, target) if part.exists())
    if target.is_dir() or not target.parent.is_dir() or not allowed:
        raise OSError(f"cannot write {path}: it must be a file in a folder that you can write to")


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    require_writable(path)
    target = Path(path).resolve()
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def save(path: PathLike, kind: str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, "kind": kind, "conventions": _CONVENTIONS, **header})
    with replacing(path) as file:
        np.savez_compressed(file, header=np.array(text), **arrays)


def load(path: PathLike, **builders: Callable[[dict, dict[str, np.ndarray]], T]) -> T:
    """What the builder of its kind makes of (header, arrays), or an error that says why not."""
    with open(path, "rb") as file, _explained(path, " or ".join(builders)):
        if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > _LARGEST:
            raise ValueError(f"it would unpack to more than {_LARGEST >> 30} GiB")
        file.seek(0)
        with np.load(file, allow_pickle=False) as archive:
            header = json.loads(str(archive["header"]))
            if header["format"] > FORMAT:
                raise ValueError(f"its format, {header['format']}, needs a newer jaxphase")
            if header["kind"] not in builders:
                raise ValueError(f"it holds a {header['kind']}")
            if header["conventions"] != _CONVENTIONS:
                raise ValueError(f"it has other conventions: {header['conventions']}")
            arrays = {name: archive[name] for name in archive.files if name != "header"}
        return builders[header["kind"]](header, arrays)


@contextmanager
def _explained(path: PathLike, kind: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, *_NONSENSE) as error:
        raise ValueError(f"{path} is not a whole {kind} saved by jaxphase: {error}") from None
