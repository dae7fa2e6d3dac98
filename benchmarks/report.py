"""Timings as a table, as JSON and as a plot."""

import json
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.timing import Row
from jaxphase.plot import BLUE, GREY, ORANGE

HEADER = (
    "| job | first | peer | ratio | warm, each | peer | ratio | GiB | accuracy |\n"
    "|---|--:|--:|--:|--:|--:|--:|--:|---|"
)


def markdown(row: Row) -> str:
    cells = [row.job]
    for which, items in ("first", 1), ("warm", row.items):
        ours = getattr(row.ours, which) / items
        peer = row.peer and getattr(row.peer, which) / items
        cells += [
            _duration(ours),
            *([_duration(peer), f"{peer / ours:.3g}x"] if peer else ["", ""]),
        ]
    return f"| {' | '.join([*cells, f'{row.ours.peak / 2**30:.1f}', row.accuracy])} |"


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def record(row: Row) -> dict:
    """Times are in seconds, for the whole call."""
    return {
        "job": row.job,
        "items": row.items,
        "first": row.ours.first,
        "warm": row.ours.warm,
        "peak_bytes": row.ours.peak,
        "peer_first": row.peer and row.peer.first,
        "peer_warm": row.peer and row.peer.warm,
        "accuracy": row.accuracy,
    }


def save(folder: Path, machine: dict, records: list[dict]) -> None:
    text = json.dumps({"machine": machine, "rows": records}, indent=1, ensure_ascii=False)
    (folder / "benchmarks.json").write_text(text, encoding="utf-8")
    throughput(pd.DataFrame(records)).savefig(folder / "throughput.png", dpi=100)


def throughput(rows: pd.DataFrame) -> Figure:
    rows = rows.assign(name=rows["benchmark"] + ": " + rows["job"].str.strip("`"))
    figure = Figure(figsize=(10, 1.2 + 0.2 * rows["name"].nunique()), layout="constrained")
    ax = figure.subplots()
    for (device, own), marker in zip(rows.groupby("device", sort=False), "o^", strict=False):
        ax.plot(
            own["items"] / own["warm"], own["name"], marker, color=BLUE, label=f"jaxphase, {device}"
        )
    ax.plot(
        rows["items"] / rows["peer_warm"].astype(float),
        rows["name"],
        "x",
        color=ORANGE,
        label="peer",
    )
    ax.set(
        xscale="log",
        xlabel="rings, momenta or calls a second, warm",
        ylim=(rows["name"].nunique(), -1),
    )
    ax.minorticks_off()
    ax.grid(color=GREY, alpha=0.3)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure
