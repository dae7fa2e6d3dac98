"""How often `locate` is right: python -m benchmarks.calibration [COUNT] [FIRST_SEED]."""

import sys

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

import jaxphase as jp
from benchmarks.landau import case


def outcome(seed: int) -> dict:
    problem = case(seed)
    found = jp.transitions.locate(problem.table, target="f", minimize="m", scan={"T": problem.scan})
    row = {
        "noise": problem.noise,
        "exists": problem.kind != "none",
        "near": problem.distance <= 1,
        "verdict": found.verdict,
    }
    for change in found.transitions[:1]:
        row["covers"] = (
            len(found.transitions) == 1 and change.low <= problem.location <= change.high
        )
        row["width"] = (change.high - change.low) / problem.width
    return row


def summary(rows: pd.DataFrame) -> list[str]:
    def share(flags: pd.Series) -> str:
        return f"{flags.sum():.0f} of {len(flags)}"

    real, absent = rows[rows.exists], rows[~rows.exists]
    decided = real[real.verdict == "transition"]
    return [
        share(real.verdict[real.near] == "transition"),
        share(decided.covers.astype(bool)),
        f"{np.median(decided.width):.2g}" if len(decided) else "",
        share(real.verdict == "none"),
        share(absent.verdict == "transition"),
        share(absent.verdict == "none"),
    ]


def main(count: int = 240, first: int = 0) -> None:
    seeds = tqdm(range(first, first + count), leave=False)
    rows = pd.DataFrame(map(outcome, seeds))
    print('| noise | found | covered | median width | wrongly "none" | invented | rightly "none" |')
    print("|---|--:|--:|--:|--:|--:|--:|")
    for label, group in [
        *((f"{noise:.2%}", g) for noise, g in rows.groupby("noise")),
        ("all", rows),
    ]:
        print(f"| {' | '.join([label, *summary(group)])} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
