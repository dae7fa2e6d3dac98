"""What `collapse` found."""

import itertools
from collections.abc import Iterator

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxphase import tables
from jaxphase.finite_size import Collapse
from jaxphase.finite_size.curves import Curves
from jaxphase.plot.style import BLACK, BLUE, GREY, ORANGE, legend, plain

_MOST_LABELS = 8  # of sizes in a legend


def collapse(found: Collapse) -> Figure:
    """Draw, for each target: the curves, their collapse with its residuals, and their crossings.

    The collapse shows the fitted rows uncorrected, so they lie off the line by their corrections to
    scaling. The residuals are those of the whole fit, with each row left out in turn.

    Args:
        found: From `transitions.collapse`.

    Returns:
        A new figure.
    """
    count = len(found.curves)
    figure = Figure(figsize=(14, 0.4 + 4.2 * count), layout="constrained")
    grid = figure.add_gridspec(2 * count, 3, height_ratios=[3, 1] * count)
    for index in range(count):
        both = slice(2 * index, 2 * index + 2)
        _raw(found, index, figure.add_subplot(grid[both, 0]))
        upper = figure.add_subplot(grid[2 * index, 1])
        _collapsed(found, index, upper, figure.add_subplot(grid[2 * index + 1, 1], sharex=upper))
        _crossings(found, index, figure.add_subplot(grid[both, 2]))
    figure.suptitle(plain(f"verdict: {found.verdict} ({found.reason})"), wrap=True)
    return figure


def _raw(found: Collapse, index: int, ax: Axes) -> None:
    curves = found.curves[index]
    for one, style in _by_size(curves):
        ax.errorbar(one.control, one.y, one.error, linewidth=0.8, **style)
    target = found.posterior.targets[index]
    if len((stray := target.curves.take(~target.kept)).y):
        ax.plot(stray.control, stray.y, "x", color=ORANGE, markersize=10, label="left out")
    if found.verdict == "transition":
        ax.axvspan(found.location.low, found.location.high, color=ORANGE, alpha=0.3, linewidth=0)
        ax.axvline(found.location.value, color=ORANGE, linestyle="--", linewidth=1)
    ax.set(xlabel=_name(found.control), ylabel=_name(curves.name), yscale=_scale(curves.y))
    legend(ax, fontsize="small")


def _collapsed(found: Collapse, index: int, upper: Axes, lower: Axes) -> None:
    target = found.posterior.targets[index]
    curves = target.curves.take(target.kept)
    units, power = found.posterior.units, found.exponents[curves.name].value
    draws = found.posterior.thinned(index)

    def x(rows: Curves) -> np.ndarray:
        return (rows.control - found.location.value) * rows.size ** (1 / found.nu.value)

    for one, style in _by_size(curves):
        bars = None if found.curves[index].error is None else one.error / one.size**power
        upper.errorbar(x(one), one.y / one.size**power, bars, linestyle="none", **style)
    if found.verdict == "transition":
        grid = np.linspace(x(curves).min(), x(curves).max(), 120)
        inner = grid / units.half_range / units.largest ** (1 / found.nu.value)
        f = np.median([target.scaling_function(draw, inner) for draw in draws], axis=0)
        (line,) = upper.plot(grid, f / units.largest**power, color=BLACK, linewidth=0.8)
        upper.legend([line], [f"f(x), with ν = {found.nu.value:.3g}"], frameon=False)
    factor = f" × L$^{{{-power:.3g}}}$" * (power != 0)
    upper.set(ylabel=_name(curves.name) + factor, yscale=_scale(curves.y / curves.size**power))
    upper.tick_params(labelbottom=False)

    scores = np.median([target.z_scores(draw) for draw in draws], axis=0)
    fitted = target.curves._replace(y=scores).take(target.kept)
    lower.axhspan(-2, 2, color=GREY, alpha=0.2, linewidth=0)
    for one, style in _by_size(fitted):
        lower.plot(x(one), one.y, linestyle="none", **style)
    control = _name(found.control)
    lower.set(xlabel=f"x = ({control} − {control}$_c$) L$^{{1/ν}}$", ylabel="residual / σ")


def _crossings(found: Collapse, index: int, ax: Axes) -> None:
    sizes, places, errors = np.reshape(found.crossings[index], (-1, 3)).T
    if len(sizes):
        ax.errorbar(1 / sizes, places, errors, fmt="o-", color=BLUE, label="neighbouring sizes")
    if found.verdict == "transition":
        value, low, high = found.location
        bars = [[value - low], [high - value]]
        ax.errorbar([0], [value], bars, fmt="D", color=ORANGE, label="fit, 95%")
    if not len(sizes):
        note = "the curves touch" if found.verdict == "transition" else "no two curves cross"
        ax.text(0.5, 0.4, note, ha="center", transform=ax.transAxes)
    reach = 1 / found.curves[index].size.min()
    ax.set(
        xlabel="1/L", ylabel=f"{_name(found.control)} of the crossing", xlim=(-reach / 20, reach)
    )
    ax.margins(y=0.25)
    if ax.containers:
        legend(ax, fontsize="small", loc="upper center", ncols=2)


def _by_size(curves: Curves) -> Iterator[tuple[Curves, dict]]:
    sizes = curves.sizes
    colours = plt.colormaps["viridis"](np.linspace(0.85, 0, len(sizes)))
    labelled = sizes[np.linspace(0, len(sizes) - 1, _MOST_LABELS).round().astype(int)]
    for size, colour, marker in zip(sizes, colours, itertools.cycle("os^Dv")):
        style = {"color": colour, "marker": marker, "markersize": 4, "fillstyle": "none"}
        label = f"L = {size:g}" if size in labelled else None
        yield curves.take(curves.size == size), style | {"label": label}


def _scale(values: np.ndarray) -> str:
    return "log" if values.max() > 30 * values.min() > 0 else "linear"


def _name(column: str) -> str:
    return plain(tables.label(column))
