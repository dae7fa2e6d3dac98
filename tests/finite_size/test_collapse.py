import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import jaxphase as jp
from jaxphase.cli import app
from jaxphase.finite_size.binning import binned
from jaxphase.finite_size.curves import Curves

SIZES, NOISE = (8, 16, 32, 64), 0.002
QUESTION = {"target": "y", "control": "T", "size": "L", "error": "dy", "exponent": 0}


def step(L, T):
    """Tc = 1 and ν = 0.8, with a correction in 1/L."""
    return 0.5 + 0.4 * np.tanh((T - 1) * L**1.25 / 20) + 0.1 / L


def table(law=step, sizes=SIZES, scan=(0.85, 1.12), points=12):
    L, T = (a.ravel() for a in np.meshgrid(sizes, np.linspace(*scan, points)))
    y = law(L, T) + np.random.default_rng(0).normal(0, NOISE, len(L))
    return pd.DataFrame({"L": L, "T": T, "y": y, "dy": NOISE})


def collapse(rows, **changes):
    return jp.transitions.collapse(rows, **QUESTION | changes)


def holds(estimate, truth, tolerance=np.inf):
    return estimate.low < truth < estimate.high and abs(estimate.value / truth - 1) < tolerance


@pytest.fixture(scope="module")
def plain():
    return collapse(table())


@pytest.mark.parametrize(
    ("name", "target", "given", "location", "nu", "exponent"),
    [
        ("ising2d", "binder", 0, 2.269185, 1, 0),
        ("ising2d", "m", None, 2.269185, 1, -1 / 8),
        ("ising2d", "chi", None, 2.269185, 1, 7 / 4),
        ("percolation", "spans", 0, 0.592746, 4 / 3, 0),
        ("transverse_ising", "gap", None, 1, 1, -1),
    ],
)
def test_known_critical_points(data_folder, name, target, given, location, nu, exponent):
    rows = pd.read_csv(data_folder / f"scaling/{name}.csv")
    error = f"d{target}" if f"d{target}" in rows else None
    found = collapse(rows, target=target, control=rows.columns[1], error=error, exponent=given)
    assert found.verdict == "transition" and not found.first_order
    assert holds(found.location, location, 0.0015) and holds(found.nu, nu, 0.05)
    assert found.exponent.low <= exponent <= found.exponent.high


@pytest.mark.parametrize(("target", "exponent"), [("binder", 0), ("m", None), ("chi", None)])
def test_the_ising_chain_has_no_transition(data_folder, target, exponent):
    path = data_folder / "scaling/ising1d.csv"
    found = collapse(path, target=target, error=f"d{target}", exponent=exponent)
    assert found.verdict != "transition"
    with pytest.raises(ValueError, match="no scaling to predict"):
        found.predict(1.0, 256)


def test_ten_potts_states_may_be_first_order(data_folder):
    found = collapse(data_folder / "scaling/potts10.csv", target="binder", error="dbinder")
    assert found.first_order and "first order" in found.reason
    assert_allclose(found.location.value, 0.701232, rtol=0.003)


@pytest.mark.slow
def test_targets_share_the_critical_point(data_folder):
    path, names = data_folder / "scaling/ising2d.csv", ["binder", "chi"]
    found = collapse(path, target=names, error=["dbinder", "dchi"], exponent=[0, None])
    assert holds(found.location, 2.269185, 0.0015) and holds(found.exponents["chi"], 7 / 4, 0.02)
    # At Tc, doubling the size multiplies χ by 2^(7/4).
    small, large = found.predict(2.269185, [128, 256], "chi").mean
    assert_allclose(large / small, 2**1.75, rtol=0.1)


def test_it_predicts_a_size_that_was_not_run(plain):
    T = np.linspace(0.96, 1.04, 60)
    predicted = plain.predict(T, 128)
    assert np.all(np.abs(predicted.mean - step(128, T)) < 2 * predicted.std)
    assert predicted.std.max() < 0.03


def test_units_and_the_direction_of_the_scan_do_not_matter(plain):
    rows = table()
    found = collapse(
        rows.assign(T=7 - rows["T"] / 1e3, L=10 * rows.L, y=1e9 * rows.y, dy=1e9 * NOISE)
    )
    width = plain.location.high - plain.location.low
    assert_allclose((7 - found.location.value) * 1e3, plain.location.value, atol=width / 5)
    assert_allclose(found.nu, plain.nu, rtol=0.05)


def test_given_values_stay_as_given():
    found = collapse(table(), nu=0.8, location=1, exponent=None)
    assert found.nu == (0.8, 0.8, 0.8) and found.location == (1, 1, 1)
    assert found.verdict == "transition" and found.exponent.low < 0 < found.exponent.high


@pytest.mark.slow
def test_the_tails_of_a_wide_scan_do_not_outvote_its_peak():
    def fidelity_susceptibility(L, h):
        k = np.pi * np.arange(1, L, 2) / L
        return np.sum((np.sin(k) / (1 + h**2 - 2 * h * np.cos(k))) ** 2) / 4

    fields = np.linspace(0.5, 1.5, 101)
    rows = [(L, h, fidelity_susceptibility(L, h)) for L in (32, 64, 128, 256) for h in fields]
    found = collapse(pd.DataFrame(rows, columns=["L", "T", "y"]), error=None, exponent=None)
    assert found.verdict == "transition"
    assert holds(found.location, 1, 1e-3) and holds(found.nu, 1, 0.02) and holds(found.exponent, 2)


def test_a_mistyped_row_is_left_out_and_named():
    rows = table()
    rows.loc[26, "y"] *= 10
    found = collapse(rows)
    assert holds(found.location, 1, 0.003) and holds(found.nu, 0.8, 0.05)
    assert "L = 32, T = 0.997273 lies far off" in found.reason


@pytest.mark.parametrize(
    ("rows", "changes", "reason"),
    [
        (table(sizes=(16, 32), points=24), {}, "too few"),
        (table(scan=(1.03, 1.2)), {}, "do not cross"),
        (table(lambda L, T: step(16, T)), {}, "sharpen"),
        (table(lambda L, T: step(L, T - 0.04 * np.log(L / 20))), {}, "drift away"),
        (table(), {"nu": 2}, "poor"),
        (table(), {"location": 1.08}, "poor"),
    ],
)
def test_what_is_no_collapse_is_told_why(rows, changes, reason):
    found = collapse(rows, **changes)
    assert found.verdict != "transition" and reason in found.reason
    assert len(jp.plot.collapse(found).axes) == 4


def test_the_command_joins_files_without_headers(plain, tmp_path):
    for size, rows in table().groupby("L"):
        np.savetxt(tmp_path / f"{size}.dat", rows[["T", "y", "dy"]][::-1])
    options = "--sizes 8,16,32,64 --control 1 --target 2 --error 3 --exponent 0/1 --json --plot"
    files = [str(tmp_path / f"{size}.dat") for size in SIZES]
    result = CliRunner().invoke(app, ["collapse", *files, *options.split(), f"{tmp_path}/out.svg"])
    found = json.loads(result.stdout)
    assert found["verdict"] == "transition"
    assert all(found[name] == getattr(plain, name)._asdict() for name in ("location", "nu"))
    assert "column 1 of the crossing" in (tmp_path / "out.svg").read_text()


@pytest.mark.parametrize(
    ("rows", "changes", "message"),
    [
        (table(), {"size": None}, "give the sizes in one way"),
        ([table(), table()], {"size": None, "sizes": [8]}, "2 tables and 1 sizes"),
        ([table(), table().drop(columns="y")], {}, "in table 2: .*no column named 'y'"),
        (table(sizes=(0, 8, 16), law=lambda L, T: T), {}, "is no size"),
        (table().assign(dy=-1), {}, "is no error bar"),
        (table().assign(y=1), {}, "nothing to collapse"),
        (table(points=2), {}, "at least 3 different values"),
        (table(sizes=range(1, 66)), {}, "up to 64 sizes"),
        (pd.concat([table().assign(J=1), table().assign(J=2, y=0)]), {}, "differ in column 'J'"),
        (table(), {"target": ["y", "dy"], "error": None}, "one entry for each target"),
        (["L16.dat", "L8.dat"], {"size": None, "sizes": [8, 16]}, "L16.dat has 8"),
        (table(), {"nu": -1}, "one positive number"),
    ],
)
def test_bad_input_names_its_cause(rows, changes, message):
    with pytest.raises(ValueError, match=message):
        collapse(rows, **changes)


@pytest.mark.parametrize("seed", range(3))
def test_binning_keeps_the_weight_and_lies_on_the_curve(seed):
    random = np.random.default_rng(seed)
    T, error = np.sort(random.random(2000)), random.uniform(0.5, 2, 2000)
    few = binned(Curves("y", T, np.ones(2000), np.sin(5 * T), None), error)
    assert len(few.y) <= 240
    assert_allclose(np.sum(few.error**-2), np.sum(error**-2))
    assert_allclose(few.y, np.sin(5 * few.control), atol=1e-5)  # averages would err by 1e-4


@pytest.mark.slow
def test_two_thousand_rows():
    found = collapse(table(points=500))
    assert holds(found.location, 1, 0.001) and holds(found.nu, 0.8, 0.02)
