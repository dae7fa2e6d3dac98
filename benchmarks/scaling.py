"""How often `collapse` is right: python -m benchmarks.scaling [held-out | tuning]."""

import argparse
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from tqdm.auto import tqdm

import jaxphase as jp
from benchmarks import finite_size
from benchmarks.finite_size import Case

COLUMNS = ["found", "Tc covered", "ν covered", "Tc width", "ν width", "Tc / told", "ν / told"]


def told_widths(case: Case) -> np.ndarray:
    """Of Tc and ν, from least squares that start at the truth and know ω and κ.

    f and g are polynomials, whose degree is chosen by Akaike's criterion.
    """
    family, table, name = case.family, case.table, case.question["target"]
    _, nu, omega, exponents = family.universality
    size, factor = table["L"] / table["L"].max(), table["L"] ** -float(exponents[name])
    y, error = (table[column].to_numpy() * factor.to_numpy() for column in (name, f"d{name}"))

    def residuals(critical: np.ndarray, degree: int) -> np.ndarray:
        x = np.arcsinh(2 * (table["T"] - critical[0]) / family.reach * size ** (1 / critical[1]))
        f = np.polynomial.chebyshev.chebvander(x / np.abs(x).max(), degree)
        design = np.hstack([f, f[:, : degree // 2 + 1] * size.to_numpy()[:, None] ** -omega])
        design /= error[:, None]
        return design @ np.linalg.lstsq(design, y / error)[0] - y / error

    start = np.array([family.location, nu])
    fits = {
        degree: least_squares(residuals, start, x_scale=[family.reach, 1], args=[degree])
        for degree in range(2, 9)
    }
    best = fits[min(fits, key=lambda degree: 2 * fits[degree].cost + 3 * degree)]
    return 2 * 1.96 * np.sqrt(np.diag(np.linalg.pinv(best.jac.T @ best.jac)))


def outcome(case: Case) -> dict:
    found, family = jp.transitions.collapse(case.table, **case.question), case.family
    kind, nu, *_ = family.universality
    row = {"family": family.name, "class": kind, "verdict": found.verdict}
    if found.verdict != "transition" or kind == "none":
        return row | {"reason": found.reason}
    told = told_widths(case) if "error" in case.question else [np.nan] * 2
    for name, estimate, truth, unit, width in [
        ("Tc", found.location, family.location, np.ptp(case.table["T"]), told[0]),
        ("ν", found.nu, nu, nu, told[1]),
    ]:
        row[f"{name} covered"] = estimate.low <= truth <= estimate.high
        row[f"{name} width"] = (estimate.high - estimate.low) / unit
        row[f"{name} / told"] = (estimate.high - estimate.low) / width
    return row


def report(outcomes: Iterable[dict]) -> None:
    def share(flags: pd.Series) -> str:
        return f"{flags.sum():.0f} of {flags.count()}"

    rows = pd.DataFrame(outcomes)
    real, absent = rows[rows["class"] != "none"], rows[rows["class"] == "none"]
    print(f"| class | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for label, group in [*real.groupby("class"), ("all", real)]:
        cells = [share(group.verdict == "transition"), *(share(group[c]) for c in COLUMNS[1:3])]
        medians = [group[column].dropna() for column in COLUMNS[3:]]
        cells += [f"{each.median():.2g}" if len(each) else "" for each in medians]
        print(f"| {' | '.join([str(label), *cells])} |")
    print(f'\nWrongly "none": {share(real.verdict == "none")}. Without a transition:\n')
    print(pd.crosstab(absent.family, absent.verdict, margins=True))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling")
    parser.add_argument("suite", nargs="?", choices=["held-out", "tuning"], default="held-out")
    families = finite_size.TUNING if parser.parse_args().suite == "tuning" else finite_size.HELD_OUT
    # One run of a magnet gives three tables.
    seeds = {f.name: 4 if len(f.universality.exponents) > 1 else 8 for f in families}
    runs = [(family, seed) for family in families for seed in range(seeds[family.name])]
    report(outcome(case) for run in tqdm(runs, leave=False) for case in finite_size.cases(*run))


if __name__ == "__main__":
    main()
