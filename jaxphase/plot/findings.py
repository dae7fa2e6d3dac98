"""What a kernel search, `locate` and `diagram` found."""

import functools
from collections.abc import Callable

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from jaxphase import tables
from jaxphase.gp import Fit
from jaxphase.plot.style import BLACK, BLUE, GREY, ORANGE, entry, legend, plain
from jaxphase.transitions import Diagram, Findings
from jaxphase.transitions.ensemble import Z
from jaxphase.transitions.surface import points_at


def levels(fit: Fit, ax: Axes | None = None) -> Axes:
    """Draw the BIC at each level of a kernel search, with the chosen level ringed.

    Args:
        fit: From `gp.search`, or the `fit` of some findings.
        ax: The axes to draw on. The default is the current ones.

    Returns:
        Those axes.
    """
    ax, scores = ax or plt.gca(), [float(level.bic) for level in fit.levels]
    ax.plot(scores, ".-", color=BLACK, linewidth=1)
    ax.plot(fit.level, fit.bic, "o", color=ORANGE, mfc="none", ms=11, label=plain(fit.name))
    ax.set_xticks(range(len(scores)), [f"GPL-{level}" for level in range(len(scores))])
    ax.set(xlabel="level", ylabel="BIC")
    ax.margins(0.1)
    legend(ax, fontsize="small", loc="lower right")
    return ax


def order_parameter(found: Findings, ax: Axes | None = None) -> Axes:
    """Draw the coordinate of the predicted minimum along the scan, with the transitions.

    The shading holds every coordinate that the fit cannot tell from the minimum at 95%.

    Args:
        found: From `transitions.locate`.
        ax: The axes to draw on. The default is the current ones.

    Returns:
        Those axes.

    Raises:
        ValueError: If the findings are of a curve, and so have no minimum.
    """
    coordinate, ax = _coordinate(found), ax or plt.gca()
    ax.axvspan(*found.line.known, color=GREY, alpha=0.25, linewidth=0, label="data")
    ax.plot(found.controls, found.minimum, ".", color=BLUE, markersize=3, label="predicted")
    _mark_transitions(found, ax)
    low, high = found.fit.x[:, 0].min(), found.fit.x[:, 0].max()
    if len(found.controls) > 1:
        grid, settings = np.linspace(low, high, 81), found.line.settings(found.controls)
        pairs = np.stack(np.broadcast_arrays(grid[:, None], found.minimum), axis=-1)
        points, signs = points_at(pairs, settings[:, None]), np.array([[1.0], [-1.0]])
        rise = found.fit.posterior().sums(points, signs)
        doubtful = np.where(rise.mean <= Z * rise.std, grid[:, None], np.nan)
        controls = np.tile(found.controls, len(grid))
        ax.plot(controls, doubtful.ravel(), "s", color=BLUE, alpha=0.15, markersize=3, mew=0)
    ax.update_datalim([(found.line.known[0], low), (found.line.known[0], high)])
    ax.autoscale_view()
    ax.set(xlabel=plain(found.control), ylabel=f"{plain(coordinate)} at the minimum")
    legend(ax)
    return ax


def slices(found: Findings, ax: Axes | None = None) -> Axes:
    """Draw the data, and the surface with its 95% interval at some controls: dashed beyond them.

    Args:
        found: From `transitions.locate`.
        ax: The axes to draw on. The default is the current ones.

    Returns:
        Those axes.

    Raises:
        ValueError: If the findings are of a curve, and so have no minimum.
    """
    coordinate, ax, fit, line = _coordinate(found), ax or plt.gca(), found.fit, found.line
    reached = np.concatenate([line.known, found.controls])
    controls = np.unique(np.linspace(reached.min(), reached.max(), 6))
    colours = plt.cm.ScalarMappable(Normalize(reached.min(), reached.max()), "viridis")
    rows, values, errors = (part[line.closest(fit.x[:, 1:])] for part in (fit.x, fit.y, fit.error))
    ax.errorbar(rows[:, 0], values, errors, linestyle="none", color=GREY, linewidth=0.5)
    ax.scatter(rows[:, 0], values, s=9, color=colours.to_rgba(rows[:, 1]), zorder=3)

    grid = np.linspace(fit.x[:, 0].min(), fit.x[:, 0].max(), 101)
    curves = fit.predict(points_at(grid, line.settings(controls)[:, None]))
    for control, mean, std in zip(controls, *np.array([curves.mean, curves.std]), strict=True):
        style = "-" if line.known[0] <= control <= line.known[1] else "--"
        ax.plot(grid, mean, style, color=colours.to_rgba(control), linewidth=1)
        band = mean - Z * std, mean + Z * std
        ax.fill_between(grid, *band, color=colours.to_rgba(control), alpha=0.25, linewidth=0)
    ax.figure.colorbar(colours, ax=ax, label=plain(found.control))
    ax.set(xlabel=plain(coordinate), ylabel=plain(found.target))
    return ax


def deciding(found: Findings, ax: Axes | None = None, index: int = 0) -> Axes:
    """Draw the quantity that marks a transition, and the fitted law with its 95% interval.

    Args:
        found: From `transitions.locate`.
        ax: The axes to draw on. The default is the current ones.
        index: Which of the transitions.

    Returns:
        Those axes.

    Raises:
        ValueError: If nothing in the findings comes near a transition.
        IndexError: If there are fewer transitions than `index` needs.
    """
    if not found.ensembles:
        raise ValueError("nothing here comes near a transition, so there is nothing to draw")
    ax, ensemble, line = ax or plt.gca(), found.ensembles[index], found.line
    low, high = np.clip(line.extent(), *(found.trusted + np.array([-1, 1]) * line.width / 2))
    controls = ensemble.controls[(low <= ensemble.controls) & (ensemble.controls <= high)]
    lower, median, upper = ensemble.band(controls)
    closest = line.closest(ensemble.curve.settings)
    settings, values, errors = (part[closest] for part in ensemble.curve)
    ax.axhline(0, color=GREY, linewidth=0.8)
    label = "nearest data" if line.fixed else "data"
    ax.errorbar(settings[:, 0], values, Z * errors, fmt="o", color=BLACK, markersize=3, label=label)
    ax.plot(controls, median, color=BLUE, label=entry(next(iter(ensemble.shares()))))
    # The law may diverge, and its band grow without bound.
    bottom, top, room = min(values.min(), 0), max(values.max(), 0), np.ptp([*values, 0])
    ends = np.clip([min(bottom, median.min()), max(top, median.max())], bottom - room, top + room)
    ax.set_ylim(ends[0] - room / 20, ends[1] + room / 20)
    if values.max() > 100 * values.min() > 0 and all(t.kind == "peak" for t in found.transitions):
        ax.set(ylim=(values.min() / 2, 2 * ends[1]), yscale="log")
    ax.fill_between(controls, lower, upper, color=BLUE, alpha=0.25, linewidth=0, label="95%")
    _mark_transitions(found, ax)
    ax.set(xlabel=plain(found.control), ylabel=plain(ensemble.quantity))
    legend(ax)
    return ax


def overview(found: Findings) -> Figure:
    """Draw each of `slices`, `order_parameter` and `deciding` that applies.

    Args:
        found: From `transitions.locate`.

    Returns:
        A new figure.
    """
    panels: list[Callable] = [] if found.zero else [slices, order_parameter]
    deciders = range(min(len(found.ensembles), 1 if found.zero else 2))
    panels += [functools.partial(deciding, index=index) for index in deciders]
    figure = Figure(figsize=(1.5 + 4.3 * len(panels), 4.2), layout="constrained")
    for panel, ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        panel(found, ax)
    figure.suptitle(f"verdict: {found.verdict}")
    return figure


def phase_diagram(found: Diagram, ax: Axes | None = None) -> Axes:
    """Draw the predicted phases over two controls, hatched where they cannot be trusted.

    Args:
        found: From `transitions.diagram`.
        ax: The axes to draw on. The default is the current ones.

    Returns:
        Those axes.
    """
    ax, one = ax or plt.gca(), found.lines[0]
    mesh = ax.pcolormesh(found.first, found.second, found.values, cmap="cividis", rasterized=True)
    label = one.target if one.zero else f"{_coordinate(one)} at the minimum"
    ax.figure.colorbar(mesh, ax=ax, label=plain(label))
    limits = {"xlim": found.first[[0, -1]], "ylim": found.second[[0, -1]]}
    lows, highs = np.clip([line.trusted for line in found.lines], *limits["xlim"]).T
    hatch: dict = {"hatch": "//", "facecolor": "none", "edgecolor": GREY, "linewidth": 0}
    ax.fill_betweenx(found.held, found.first[0], lows, step="mid", label="not trusted", **hatch)
    ax.fill_betweenx(found.held, highs, found.first[-1], step="mid", **hatch)
    ax.plot(*one.line.data[:, :2].T, "o", color="white", mec=BLACK, markersize=4, label="data")
    points = [
        (change.location, held, change.location - change.low, change.high - change.location)
        for held, line in zip(found.held, found.lines, strict=True)
        for change in line.transitions
    ]
    x, y, *errors = np.reshape(points, (-1, 4)).T
    ax.errorbar(x, y, xerr=errors, fmt="D", color=ORANGE, markersize=4, label="transition")
    ax.set(xlabel=plain(found.controls[0]), ylabel=plain(found.controls[1]), **limits)
    legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return ax


def _mark_transitions(found: Findings, ax: Axes) -> None:
    for transition in found.transitions:
        label = f"{transition.kind} at {found.line.text(transition.location)}"
        label += "" if transition.exponent is None else f", exponent {transition.exponent:.3g}"
        ax.axvline(transition.location, color=ORANGE, linestyle="--", linewidth=1)
        band = transition.low, transition.high
        ax.axvspan(*band, color=ORANGE, alpha=0.3, linewidth=0, label=label)


def _coordinate(found: Findings) -> str:
    if found.zero:
        raise ValueError("these findings are of a curve, so they have no minimum to draw")
    return tables.label((found.fit.columns or ())[0])
