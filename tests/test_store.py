import io
import os
import zipfile

import numpy as np
import pytest

from jaxphase import store


def load(path, kind="fit"):
    return store.load(path, **{kind: lambda header, arrays: (header["note"], arrays["x"].tolist())})


@pytest.fixture
def saved(tmp_path):
    store.save(tmp_path / "file", "fit", {"note": "λ"}, {"x": np.arange(3)})
    return tmp_path / "file"


def test_a_failed_save_leaves_the_old_file_and_nothing_else(saved):
    with pytest.raises(KeyboardInterrupt), store.replacing(saved) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert load(saved) == ("λ", [0, 1, 2])
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_saving_keeps_a_files_mode_and_shows_nobody_more_meanwhile(saved, mode):
    saved.chmod(mode)
    with store.replacing(saved) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 & ~mode == 0
    assert saved.stat().st_mode & 0o777 == mode


@pytest.mark.slow
def test_more_than_two_gibibytes_are_read_back(saved):
    store.save(saved, "fit", {}, {"x": np.zeros(2**28 + 1)})
    assert store.load(saved, fit=lambda _, arrays: arrays["x"].size) == 2**28 + 1


def test_a_file_that_memory_cannot_hold_is_refused_unread(saved, monkeypatch):
    monkeypatch.setattr(store, "host_memory", lambda: 100)
    monkeypatch.setattr(store, "memory_budget", lambda: 50)
    with pytest.raises(ValueError, match="would unpack to"):
        load(saved)


def test_a_file_cut_anywhere_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 17):
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="not a whole fit"):
            load(saved)


def test_foreign_files_are_refused(saved, tmp_path):
    with pytest.raises(ValueError, match="it holds a fit"):
        load(saved, "functional")
    np.savez(tmp_path / "other.npz", x=[1])
    with pytest.raises(ValueError, match="header"):
        load(tmp_path / "other.npz")
    store.save(saved, "fit", {"format": store.FORMAT + 1}, {})
    with pytest.raises(ValueError, match="needs a newer jaxphase"):
        load(saved)


def test_an_array_that_claims_to_be_huge_is_refused(saved):
    claim = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(claim, header)
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("huge.npy", claim.getvalue())
    with pytest.raises(ValueError, match="not a whole fit"):
        load(saved)
