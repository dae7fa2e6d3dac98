"""`locate` on the papers' problems and `collapse` on exact gaps, beside the exact transitions."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import jaxphase as jp
from benchmarks.finite_size import xy_chain_gap
from benchmarks.timing import Row, clock_from_cold
from jaxphase.studies.magnet import mean_field_table
from jaxphase.studies.mixed import phase_accuracy
from jaxphase.studies.report import located
from jaxphase.studies.ring import gaps

DATA = "tests/data"
BAND = {"target": "E", "minimize": "K"}
SCALING = {"target": "gap", "control": "h", "size": "L", "error": "dgap"}


def noisy_gaps(points: int) -> pd.DataFrame:
    """Of open Ising chains in a transverse field, with 0.3% noise."""
    L, h = (a.ravel() for a in np.meshgrid([12, 18, 28, 42, 64], np.linspace(0.93, 1.09, points)))
    gap = np.array([xy_chain_gap(1, *row) for row in zip(L, h, strict=True)])
    noisy = np.random.default_rng(0).normal(gap, 0.003 * gap)
    return pd.DataFrame({"L": L, "h": h, "gap": noisy, "dgap": 0.003 * gap})


def run(with_peer: bool) -> Iterator[Row]:
    for omega, name, exact in (3, "threshold", 0.68186), (6, "weak_coupling", 0.60299):
        table = pd.read_csv(f"{DATA}/ssh_{name}.csv")
        for last in 0.4, 0.3:
            rows, job = table[table["lambda"] <= last], f"SSH, ω = {omega}, λ ≤ {last}"
            yield _row(job, exact, rows, scan={"lambda": (0, 2)}, **BAND)
    yield _row("magnet", 1.25, mean_field_table(), target="f", minimize="m", scan={"T": (0.5, 2)})
    yield _row("Holstein, λ ≤ 1", None, f"{DATA}/holstein.csv", scan={"lambda": (0, 1.5)}, **BAND)
    for first, target, exact in (-1, "charge", -2), (0, "crossing", 2):
        table, job = gaps(10, np.linspace(first, 1, 11)), f"t-V ring, 10 sites, {first} ≤ V ≤ 1"
        yield _row(
            job, exact, table, target=target, zero=True, scan={"V": (3 * first, 3 + 2 * first)}
        )

    for points in 20, 400:
        timing = clock_from_cold(
            partial(jp.transitions.collapse, noisy_gaps(points), **SCALING), repeats=3
        )
        found = f"{timing.result.location}; ν {timing.result.nu}; exact 1 and 1"
        yield Row(f"collapse, {5 * points} rows", 1, timing, None, found)

    truth = pd.read_csv(f"{DATA}/mixed_momenta.csv")
    for name in "one_phase", "two_phases":
        timing = clock_from_cold(
            lambda name=name: jp.transitions.locate(
                f"{DATA}/mixed_{name}.csv", scan={"lambda": (0, 1.2)}, at={"ratio": -3}, **BAND
            ),
            repeats=1,
        )
        right = phase_accuracy(timing.result.fit, truth)
        accuracy = f"{located(timing.result)}; exact 0.2700, 0.4455; {right:.0%} of phases right"
        yield Row(f"mixed, {name.replace('_', ' ')}, ratio −3", 1, timing, None, accuracy)

    fit, grid = timing.result.fit, {"lambda": np.linspace(0, 1, 1000), "ratio": -3.0}
    yield Row(
        "predict from that fit",
        1000,
        clock_from_cold(lambda: fit.predict(grid | {"K": 0.0})),
        None,
        "",
    )
    yield Row(
        "its minima",
        1000,
        clock_from_cold(lambda: jp.transitions.minimum(fit, "K", grid)),
        None,
        "",
    )


def _row(job: str, exact: float | None, table: object, **question: object) -> Row:
    timing = clock_from_cold(lambda: jp.transitions.locate(table, **question), repeats=1)
    return Row(job, 1, timing, None, f"{located(timing.result)}; exact {exact or 'none'}")
