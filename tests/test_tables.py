import gzip
import io
import sys

import numpy as np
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
        "#  K [1/a]   E (m eV)   other\n0 -2.25 7\n1.5 1e-3 8\n",
        "# run  K  free energy  E\n7 0 8 -2.25\n7 1.5 9 1e-3\n",
        "#! FIELDS K E f\n#! SET min 0\n0 -2.25 7\n1.5 1e-3 8\n",
        "# columns: K E f\n0 -2.25 7\n1.5 1e-3 8\n",
        "# Output data: K, E\n0 -2.25\n1.5 1e-3\n",
        "! K E f\n0 -2.25 7\n! more\n1.5 1e-3 8\n",
        "# E K scan\nK E f\n0 -2.25 7\n# K dependent E\n1.5 1e-3 8\n",
        "#\tK\tE\tf\n0\t-2.25\t7\t\n1.5\t1e-3\t8\t\n",
        "#\tK\tE\n1\t0\t-2.25\n2\t1.5\t1e-3\n",
        "\ufeffK,E\n0,-2.25\n\ufeffK,E\n1.5,1e-3\n",
        "K,E\n1/a,eV\n0,-2.25\n\nSecond run\nK,E\n1/a,eV\n1.5,1e-3\n",
        "K E\n[1/a] [eV]\n-----\n0.0D+00 -2.25d0\n1.5D0 1.0D-03\n",
        "K,E\n-,-\n0,-2.25\nE,K\n1e-3,1.5\n",
        "# K E\n0 -2.25\n# f E K\n7 1e-3 1.5\n",
        "# Band\n\n| K | **E** |\n|:--|--:|\n| 0 | -2.25 |\n| 1.5 | 1e-3 |\n",
        "K\tE\r\n0\t-2.25\r\n1.5\t1e-3\r\n".encode("utf-16"),
        "K (Å);E [µeV]\r0;-2,25\r1,5;0,001\r".encode("windows-1252"),
        gzip.compress(b"K,E\n0,-2.25\n1.5,1e-3\n", mtime=0),
        pytest.param("# " + "x" * 200_000 + "\nK,E\n0,-2.25\n1.5,1e-3\n", id="long comment"),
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
        (b"K,E\n0,1\0\n", "not text"),
        (gzip.compress(b"K,E\n0,1\n", mtime=0)[:-9], "not a whole gzip"),
        (b"PK\x03\x04 and no more", "cannot be read as an .xlsx"),
        ("K;E\n0,5;1\n1;1.234\n", "line 3, column 'E': '1.234' is not"),
        ("K E f\n0 1 2\n1 3\n2 4 5\n", "line 3 has fewer cells.* '1 3', for 3 in 'K E f'"),
        ("# my K E\n0 1\n1 3\n", "line 2 has fewer cells.* '0 1', for 3 in '# my K E'"),
        ("# E vs K\n0 1 2\n1 3 4\n", "no header"),
        ("# K E\n0 1\n# K f\n1 3\n", r"line 4, column 'E': '\(none\)' is not"),
        ("# K E f\n# E near K\n0 1 2\n", "line 1.* and line 2.* both read as a header"),
        ("# K E f\n0 1 2\n# q f E\n1 2 3\n", "line 1.* and line 3.* 'E' in different places"),
        ("# K E\n0 1\n#! FIELDS h chi\n1 2\n", "line 4.* header or block has no such column"),
        ("K,E\n1/a,eV\n0,1\nK,E\n1/a,meV\n1,2\n", "line 5 gives 'E' in 'meV'"),
        ("# K = 500 mK\nE f\n0 1\n# K = 1 K\n1 2\n", "column 'K': '500 mK' is not"),
        ("K,E\n0,oops\nK,E\n1,3\n", "line 2, column 'E': 'oops'"),
        ("K,E\n0,1\nsum,all\n", "line 3, column 'K': 'sum'"),
        ("K,T=1.5,T=1.6,T=1.7\n0,1,2,3\n", r"Reshape.*melt\(id_vars=\['K'\]"),
        ("m,1.5,1.6,1.7\n0,1,2,3\n", "Reshape"),
        pytest.param("K,E\n0," + "1" * 200_000, "line 2 has more than 100,000", id="long row"),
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
        "\t0\t\t-2.25\n\t1.5\t\t1e-3\n",
        '@ title "band"\n@ view 0.15, 0.15\n0 -2.25\n1.5 1e-3\n&\n',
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
        ("5\t6\t7\n8\t\t9\n", "line 2, column '2': '' is not"),
        ("1 2 3 4.5\n2 4 5\n", "line 2 has fewer cells than the first row"),
        ("# K E\n5 6\n7 8\n# E K\n9 1\n", "line 4.*another order"),
        ("5 ± 1 6\n7 ± 1 8\n", "may count a ± as a column"),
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


@pytest.mark.parametrize(
    ("cell", "value", "error"),
    [
        ("1.234(5)", 1.234, 0.005),
        ("-12.34(56)e-2", -0.1234, 0.0056),
        ("1.5e3(2)", 1500, 200),
        ("12.3(1.2)", 12.3, 1.2),
        ("120(15)", 120, 15),
        ("1,23 ± 0,05", 1.23, 0.05),
        ("1.23+/-5D-2", 1.23, 0.05),
        ("(1.23 ± 0.05)e-3", 0.00123, 0.00005),
    ],
)
@pytest.mark.parametrize("separator", [" ", ";"])
def test_a_cell_can_carry_its_error_bar(tmp_path, cell, value, error, separator):
    (tmp_path / "table").write_text(
        "E@K\n".replace("@", separator) + f"{cell}{separator}7\n", "utf-8"
    )
    frame = tables.read(tmp_path / "table", ["K", "E"])
    assert list(frame.iloc[0]) == pytest.approx([value, 7, error])


def test_an_error_bar_may_have_a_name_of_its_own(tmp_path):
    (tmp_path / "table").write_text("K E dE\n0 1.5 ± 0.1\n1 2.5 ± 0.2\n", "utf-8")
    assert list(tables.read(tmp_path / "table", ["K", "E", "dE"])["dE"]) == [0.1, 0.2]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"K E\n0 -2.25\n1.5 1e-3\n")))
    assert tables.read("-", ["K", "E"]).to_dict("list") == CLEAN


def test_a_workbook_gives_the_one_sheet_that_has_the_columns(tmp_path):
    def save(*names):
        with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
            pd.DataFrame({"note": ["read me"]}).to_excel(book, sheet_name="notes")
            for name in names:
                pd.DataFrame(CLEAN).to_excel(book, sheet_name=name, startrow=2, startcol=1)
        return tmp_path / "book.xlsx"

    assert tables.read(save("band"), ["K", "E"])[["K", "E"]].to_dict("list") == CLEAN
    with pytest.raises(ValueError, match=r"sheets \['band', 'again'\] all have"):
        tables.read(save("band", "again"), ["K", "E"])


@pytest.mark.parametrize("header", ["K E", "# K E", ""])
def test_a_blocks_setting_becomes_a_column(tmp_path, header):
    text = f"# L = 8, W = 4\n{header}\n5 6\n6 7\n\n# L=16\n{header}\n5 8\n"
    (tmp_path / "table").write_text(text)
    target = "E" if header else "2"
    frame = tables.read(tmp_path / "table", [target, "L", "W"])
    assert frame[[target, "L", "W"]].to_numpy().tolist() == [[6, 8, 4], [7, 8, 4], [8, 16, 4]]
    assert list(tables.read(tmp_path / "table", [target], rows={"L": 16})[target]) == [8]
    assert tables.read(tmp_path / "table", [target]).attrs["blocks"] == ["L"]
    assert "L" not in tables.read(tmp_path / "table", [target], rows={"L": (8, 16)})


@pytest.mark.parametrize(
    ("form", "values"),
    [
        ("L = {}", [8, 16]),
        ("L={}, W=4\nK E", [8, 16]),
        ("# run with L = {} sites, W = 4.", [8, 16]),
        ("# W = 4 L: {}", [8, 16]),
        ("# (L = {})", [8, 16]),
        ("#! SET L {}", [8, 16]),
        ("# L = 8 x {}", ["8 x 8", "8 x 16"]),
    ],
)
def test_the_ways_to_write_a_setting(tmp_path, form, values):
    (tmp_path / "table").write_text(f"K E\n{form.format(8)}\n5 6\n{form.format(16)}\n5 7\n")
    assert list(tables.read(tmp_path / "table", ["K", "E"])["L"]) == list(map(str, values))


def test_rows_that_label_their_values_are_not_settings(tmp_path):
    (tmp_path / "table").write_text("K = 0 E = -2.25\nK = 1.5 E = 1e-3\n")
    frame = tables.read(tmp_path / "table", ["3", "6"])
    assert [list(frame[name]) for name in "36"] == list(CLEAN.values())
    assert not frame.attrs["blocks"]


def test_rows_are_picked_before_their_cells_are_checked():
    table = {"T": [0.1, 0.1 + 0.2, 0.4, 0.5], "E": ["oops", 1, 2, 3], "run": list("aabb")}
    assert list(tables.read(table, ["E"], rows={"T": (0.2, 0.3)})["E"]) == [1]
    assert list(tables.read(table, ["E"], rows={"T": (0.5, None), "run": "b"})["E"]) == [3]
    with pytest.raises(ValueError, match=r"no rows are left with T = 7.*'0\.1'"):
        tables.read(table, ["E"], rows={"T": 7})
    with pytest.raises(ValueError, match=r"rows\['T'\] takes a value or a pair"):
        tables.read(table, ["E"], rows={"T": (1, 2, 3)})


def test_only_gaps_are_skipped_and_only_on_request(tmp_path):
    path = tmp_path / "table"
    path.write_text("K E f\n0 -2.25 nan\n1 NaN 1\n1.2 - 1\n1.5 1e-3 1\n2 5\n")
    frame = tables.read(path, ["K", "E"], skip_missing=True)
    assert frame[["K", "E"]].to_dict("list") == CLEAN
    for text, message in ("K E\n0 1\n1 l.5\n", "'l.5' is not"), ("my K E\n0 1\n", "fewer cells"):
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            tables.read(path, ["K", "E"], skip_missing=True)


@pytest.mark.parametrize(
    "column",
    [
        np.ma.array([-2.25, 99, 1e-3], mask=[0, 1, 0]),
        pd.array([-2.25, None, 1e-3], dtype="Float64"),
        [-2.25, pd.NaT, 1e-3],
    ],
)
def test_a_missing_value_in_memory_is_never_a_number(column):
    table = {"K": [0, 1, 1.5], "E": column}
    with pytest.raises(ValueError, match=r"row 1, column 'E'.*skip_missing"):
        tables.read(table, ["K", "E"])
    assert tables.read(table, ["K", "E"], skip_missing=True).to_dict("list") == CLEAN


def test_dates_are_not_numbers():
    with pytest.raises(ValueError, match="dates or durations"):
        tables.read(pd.DataFrame({"K": pd.to_datetime(["2020-01-01", None])}), ["K"])


def test_any_layout_of_any_numbers_reads_back(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "table"
    for _ in range(150):
        values = (random.normal(size=(5, 4)) * 10.0 ** random.integers(-3, 4, 4)).round(4)
        order, separator = random.permutation(4), random.choice([",", ";", "\t", " | ", "   "])
        names = np.array(["K", "E", "f", "n"])[order] + random.choice(["", " [eV]", "(a b)"])
        point = "." if separator == "," else random.choice([".", ","])
        lines = [random.choice(["", "# ", "! ", "#! FIELDS "]) + separator.join(names)]
        lines += [
            separator.join(f"{x:.4f}".replace(".", point) for x in row) for row in values[:, order]
        ]
        lines.insert(random.integers(2, 6), random.choice(["", "# a remark", "% 3 more"]))
        path.write_text(random.choice(["", "E against K\n", "Run 7\n\n"]) + "\n".join(lines))
        assert (tables.read(path, ["K", "E"])[["K", "E"]] == values[:, :2]).all(axis=None)
