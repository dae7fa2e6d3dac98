import pandas as pd
import pytest

from jaxphase import tables

CLEAN = {"K": [0.0, 1.5], "E": [-2.25, 1e-3]}


def read(tmp_path, text):
    path = tmp_path / "table.txt"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return tables.read(path, ["K", "E"])[["K", "E"]].to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        "K,E\n0,-2.25\n1.5,1e-3\n",
        "\ufeffK;E\r\n0;-2,25\r\n;\r\n1,5;0,001\r\n",
        "k\te\tnote\n0\t-2.25\ta, b\n1.5\t0.001\t\n",
        "# E against K\n#  K   E\n  0  -2.25\n\n# more\n 1.5  0.001",
        'Band E against K,,\n\n"E", "K",\n"-2.25", 0,\n1e-3, 1.5,\n',
        "K,E\n0,-2.25\nK,E\n1.5,1e-3 # repeated header\n",
        "# K E\n# E against K here\n0,-2.25\n% more\n1.5,1e-3\n",
        "E against K\nK E note\n0 -2.25 a\n1.5 1e-3 b\n",
        "K;E\n0;-2.25\n1,5;1e-3\n",
        "K\t\tE\n0\t-2.25\n1.5\t1e-3\n",
        "K,k,E\n0,7,\N{MINUS SIGN}2.25\n1.5,8,1e-3\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("K,E\n0,1\n\n1,\n", "line 4, column 'E': '' is not"),
        ("K,E\n0,1\n1,nan\n", "line 3, column 'E': 'nan' is not"),
        ("K;E\n0.5;1\n1;1,234\n", "line 3, column 'E': '1,234' is not"),
        ("K,E\n0,1\n#DIV/0!,2\n", "line 3, column 'K': '#DIV/0!' is not"),
        ("K;E\n0;999\n1;1,234\n", "line 3, column 'E': '1,234' is not"),
        ("K,E\n0,5,1\n", "line 2 has more cells"),
        ("K,E\n0,5\n0,5,1,5\n", "line 3 has more cells"),
        ("K,Energy\n0,1\n", "no column named 'E'"),
        ("K,E,E\n0,1,2\n", "more than one column named 'E'"),
        ("0,1\n2,3\n", "no header"),
        ("", "no header"),
        ("K,E\n", "no rows"),
        ("K,E\n0,1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_broken_file_names_its_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "0,-2.25\n1.5,1e-3\n",
        "\ufeff0;-2,25\r\n;\r\n1,5;0,001\r\n",
        "Band of run 7\n\n# K E\n0 -2,25\n1,5 0,001\n",
        "K\tE\tnote\n0\t-2.25\ta, b\n1.5\t0.001\tc\n",
    ],
)
@pytest.mark.parametrize("wanted", [["1", "2"], [1, 2], ["0", "1"]])
def test_columns_by_number(tmp_path, text, wanted):
    (tmp_path / "table").write_text(text, encoding="utf-8")
    frame = tables.read(tmp_path / "table", wanted)
    assert [list(frame[name]) for name in wanted] == list(CLEAN.values())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,oops\n1,2\n3,4\n", "line 1, column '2': 'oops'"),
        ("0,1,2\n5,6,7\n8,9,1\n", "may be a header of numbers or a row"),
        ("a,b\nc,d\n", "no rows have numbers"),
    ],
)
def test_a_first_row_is_never_taken_for_a_header(tmp_path, text, message):
    (tmp_path / "table").write_text(text)
    with pytest.raises(ValueError, match=message):
        tables.read(tmp_path / "table", ["1", "2"])


def test_dicts_and_frames():
    for table in CLEAN, pd.DataFrame(CLEAN):
        assert tables.read(table, ["K", "E"]).to_dict("list") == CLEAN
    with pytest.raises(ValueError, match="differ in length"):
        tables.read({"K": [1, 2], "E": [1]}, ["K", "E"])
