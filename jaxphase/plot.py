"""Figures. Each function draws on `ax`, or on the current axes, and returns it."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
from jaxtyping import ArrayLike, Float
from matplotlib.axes import Axes

from jaxphase.transitions import Findings

# Okabe and Ito's colours, with markers that differ as well, for the colour-blind.
BLACK, BLUE, ORANGE, GREY = "#000000", "#0072B2", "#D55E00", "#999999"
_STYLES = (
    {"color": BLACK, "marker": ".", "linewidth": 1},
    {"color": BLUE, "marker": "o", "fillstyle": "none", "linestyle": "none"},
    {"color": ORANGE, "marker": "x", "linestyle": "none"},
)


def densities(profiles: Mapping[str, Float[ArrayLike, " site"]], ax: Axes | None = None) -> Axes:
    """Site occupations by name: the first as a line, and the others as markers."""
    ax = ax or plt.gca()
    for index, (name, density) in enumerate(profiles.items()):
        style = _STYLES[index] if index < len(_STYLES) else {"marker": "+", "linestyle": "none"}
        ax.plot(np.asarray(density), label=name.replace("$", r"\$"), **style)
    ax.set(xlabel="site", ylabel="density", ylim=(0, 1.15), yticks=[0, 0.5, 1])
    ax.locator_params(axis="x", integer=True)
    ax.legend(loc="upper center", ncols=3, frameon=False)
    return ax


def order_parameter(found: Findings, ax: Axes | None = None) -> Axes:
    """Where the predicted minimum lies along the scan, with the data's range and transitions."""
    ax = ax or plt.gca()
    coordinate, control, *_ = found.fit.columns or ()
    known = found.fit.x[:, 1]
    ax.axvspan(known.min(), known.max(), color=GREY, alpha=0.25, linewidth=0, label="data")
    ax.plot(found.controls, found.minimum, ".", color=BLUE, markersize=3, label="predicted")
    for transition in found.transitions:
        label = f"{transition.kind} at {transition.location:.4g}"
        ax.axvline(transition.location, color=ORANGE, linestyle="--", linewidth=1, label=label)
        ax.axvspan(transition.low, transition.high, color=ORANGE, alpha=0.3, linewidth=0)
    ax.set_xlabel(control, parse_math=False)
    ax.set_ylabel(f"{coordinate} at the minimum", parse_math=False)
    ax.legend()
    return ax
