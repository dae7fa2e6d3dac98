import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import jaxphase as jp
from jaxphase.studies.magnet import mean_field_table
from jaxphase.studies.mixed import phase_accuracy, phases
from jaxphase.studies.ring import gaps

BAND = {"target": "E", "minimize": "K"}


def locations(found):
    return [transition.location for transition in found.transitions]


@pytest.mark.parametrize(("name", "exact"), [("weak_coupling", 0.60299), ("threshold", 0.68186)])
def test_the_ssh_polaron_from_weak_coupling(data_folder, name, exact):
    found = jp.transitions.locate(data_folder / f"ssh_{name}.csv", scan={"lambda": (0, 2)}, **BAND)
    (transition,) = found.transitions
    assert transition.kind == "continuous" and transition.low < exact < transition.high
    assert_allclose(transition.location, exact, atol=0.002)


def test_the_magnet_from_high_temperature():
    found = jp.transitions.locate(
        mean_field_table(), target="f", minimize="m", scan={"T": (0.5, 2)}
    )
    assert_allclose(locations(found), [1.25], atol=0.002)


def test_the_holstein_polaron_has_none(data_folder):
    found = jp.transitions.locate(data_folder / "holstein.csv", scan={"lambda": (0, 1.5)}, **BAND)
    assert found.verdict == "none" and not any(found.levels)


@pytest.mark.parametrize(("first", "target", "exact"), [(-1, "charge", -2), (0, "crossing", 2)])
def test_the_ring_from_its_gaps(first, target, exact):
    table = gaps(8, np.linspace(first, 1, 11))
    found = jp.transitions.locate(table, target=target, zero=True, scan={"V": (0, 1.5 * exact)})
    assert_allclose(locations(found), [exact], atol=0.05)


@pytest.mark.slow
def test_three_phases_from_one(data_folder):
    table, truth = (
        data_folder / "mixed_one_phase.csv",
        pd.read_csv(data_folder / "mixed_momenta.csv"),
    )
    scan = {"lambda": (0, 1.2), "ratio": (-3, -1)}
    found = jp.transitions.diagram(table, scan=scan, lines=2, **BAND)
    assert_allclose([locations(line)[0] for line in found.lines], [0.2700, 0.4308], atol=0.01)
    assert set(phases(found.values).flat) == {0, 1, 2}
    assert phase_accuracy(found.fit, truth) >= 0.85
    assert jp.plot.phase_diagram(found, Figure().subplots()).get_ylabel() == "ratio"


@pytest.mark.slow
def test_three_phases_from_two(data_folder):
    table = pd.read_csv(data_folder / "mixed_two_phases.csv")
    fit = jp.gp.search(table[["K", "lambda", "ratio"]], table["E"])
    assert phase_accuracy(fit, pd.read_csv(data_folder / "mixed_momenta.csv")) >= 0.95
