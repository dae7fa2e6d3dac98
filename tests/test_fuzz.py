"""However a file is spoiled, reading it gives a result or our own error."""

import json
import random

import numpy as np
import pytest

import jaxphase as jp
from jaxphase import tables
from jaxphase.dft import shipped

PIECES = [*",;|\t\n\r \"#%-+.eE0123456789K\0\ufeff−λ\\'", "\n\n", "nan", "1e999", "K,E\n"]
ODD_VALUES = [None, -1, 0, 10**12, 0.5, "text", [], [[]], {}, True]


@pytest.mark.parametrize("wanted", [["K", "E"], ["1", "2"]])
def test_tables(tmp_path, wanted):
    dice, path, read = random.Random(0), tmp_path / "table", 0
    for _ in range(700):
        text = list("K,E\n0,-2.25\n1.5,1e-3\n3,4\n")
        for _ in range(dice.randint(1, 4)):
            place = dice.randrange(len(text))
            text[place : place + dice.randint(0, 2)] = [dice.choice(PIECES)]
        path.write_bytes("".join(text).encode())
        try:
            frame = tables.read(path, wanted)
        except ValueError as error:
            assert type(error) is ValueError, repr("".join(text))  # and not one of pandas' own
        else:
            read += 1
            assert np.isfinite(frame[wanted].to_numpy()).all()
    assert read > 30


def spoiled(value, dice):
    """A copy with one entry, at any depth, replaced."""
    if not isinstance(value, dict | list) or not value or dice.random() < 0.1:
        return dice.choice(ODD_VALUES)
    copy = value.copy()
    key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = spoiled(value[key], dice)
    return copy


@pytest.mark.parametrize("kind", ["functional", "dataset", "fit"])
def test_saved_files(tmp_path, kind):
    dice, path, ring = random.Random(1), tmp_path / "saved.npz", jp.Spinless(3, 1)
    {
        "functional": lambda: shipped.default(ring, thermal=False),
        "dataset": lambda: jp.dft.Dataset.from_arrays(ring, [[0, 0, 0]], [-2], [[1 / 3] * 3]),
        "fit": lambda: jp.gp.search(np.linspace(0, 1, 12), np.linspace(0, 1, 12) ** 2),
    }[kind]().save(path)
    whole, refused = path.read_bytes(), 0
    with np.load(path) as archive:
        arrays = dict(archive)
    for trial in range(150):
        if trial % 3 == 0:
            place = dice.randrange(len(whole))
            path.write_bytes(whole[:place] + dice.randbytes(2) + whole[place + 2 :])
        elif trial % 3 == 1:
            header = json.dumps(spoiled(json.loads(str(arrays["header"])), dice))
            np.savez(path, **arrays | {"header": header})
        else:
            odd = dice.choice([np.zeros((2, 2)), np.array("text"), np.array(np.nan)])
            np.savez(path, **arrays | {dice.choice(list(arrays)): odd})
        try:
            repr((jp.gp if kind == "fit" else jp.dft).load(path))
        except ValueError as error:
            refused += 1
            assert "is not a whole" in str(error)
    assert refused > 50
