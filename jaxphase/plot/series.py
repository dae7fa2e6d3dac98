"""Arrays by name, drawn beside each other or against the exact values."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from jaxtyping import ArrayLike, Float
from matplotlib.axes import Axes

from jaxphase.plot.style import BLACK, BLUE, GREY, MARKS, ORANGE, entry, legend, plain

Series = Mapping[str, Any]  # arrays or lists, by name


def curves(x: Float[ArrayLike, " point"], series: Series, ax: Axes | None = None) -> Axes:
    """Draw values by name: the first as a line, and the others as markers.

    Args:
        x: The abscissa, of shape (n,).
        series: A dict of labels and arrays of shape (n,).
        ax: The axes to draw on. The default is the current ones.

    Returns:
        Those axes.
    """
    ax, line = ax or plt.gca(), {"color": BLACK, "marker": ".", "markersize": 3, "linewidth": 1}
    styles: Iterable[dict] = itertools.chain([line], itertools.cycle(MARKS))
    for (name, values), style in zip(_items(series), styles, strict=False):
        ax.plot(x, np.ma.asarray(values), label=entry(name), **style)
    legend(ax)
    return ax


def densities(profiles: Series, ax: Axes | None = None) -> Axes:
    """Draw site occupations by name: the first as a line, and the others as markers.

    Args:
        profiles: A dict of labels and densities of shape (sites,).
        ax: The axes to draw on. The default is the current ones.

    Returns:
        Those axes.
    """
    ax = curves(np.arange(max(np.size(n) for _, n in _items(profiles))), profiles, ax)
    most = 1 if max(map(np.max, profiles.values())) <= 1 + 1e-6 else 2
    ax.set(xlabel="site", ylabel="density", ylim=(0, 1.15 * most), yticks=[0, most / 2, most])
    ax.locator_params(axis="x", integer=True)
    legend(ax, loc="upper center", ncols=3, columnspacing=0.8, handletextpad=0.3)
    return ax


def parity(
    exact: Float[ArrayLike, "..."], predicted: Series, quantity: str = "", ax: Axes | None = None
) -> Axes:
    """Draw predictions against the exact values, with each one's mean absolute error.

    Args:
        exact: The exact values, of any shape.
        predicted: A dict of labels and arrays of that shape.
        quantity: What they are, for the axes' labels.
        ax: The axes to draw on. The default is the current ones.

    Returns:
        Those axes.
    """
    ax, truth = ax or plt.gca(), np.ravel(exact)
    ax.axline((truth[0], truth[0]), slope=1, color=GREY, linewidth=1)
    for (name, values), style in zip(_items(predicted), itertools.cycle(MARKS)):
        error = mean_error(np.ravel(values), truth)
        label = entry(name) + f": ±{error:.1e}" * (not np.isnan(error))
        ax.plot(truth, np.ravel(values), label=label, **style)
    ax.set(xlabel=f"exact {plain(quantity)}", ylabel=f"predicted {plain(quantity)}")
    ax.locator_params(nbins=4)
    legend(ax, handletextpad=0.1, loc="upper left", borderaxespad=0)
    return ax


def mean_error(predicted: ArrayLike, exact: ArrayLike) -> float:
    """The mean absolute error, as `parity` shows it."""
    return float(np.abs(np.subtract(predicted, exact)).mean())


def distances(
    exact: Float[ArrayLike, "*batch site"], predicted: Series, ax: Axes | None = None
) -> Axes:
    """Draw histograms of the Euclidean distance from predicted densities to the exact ones.

    Args:
        exact: Densities of shape `(*batch, sites)`.
        predicted: A dict of labels and densities that broadcast against them.
        ax: The axes to draw on. The default is the current ones.

    Returns:
        Those axes.
    """
    ax, styles = ax or plt.gca(), itertools.cycle([(GREY, ""), (BLUE, "//"), (ORANGE, "xx")])
    for (name, density), (colour, hatch) in zip(_items(predicted), styles, strict=False):
        lengths = np.linalg.norm(np.subtract(density, exact), axis=-1).ravel() + 1e-16
        bins = (10 ** np.histogram_bin_edges(np.log10(lengths))).tolist()
        ax.hist(lengths, bins, histtype="step", color=colour, hatch=hatch, label=entry(name))
    ax.set(xscale="log", xlabel="distance from the exact density", ylabel="count")
    ax.margins(y=0.4)
    legend(ax)
    return ax


def bands(
    momenta: Float[ArrayLike, " momentum"],
    energies: Series,
    predicted: Float[ArrayLike, "band momentum"] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw dispersions E(K) as lines, and any predictions of them as markers.

    Args:
        momenta: K, of shape (n,).
        energies: A dict of labels and bands of shape (n,).
        predicted: A row for each band, of shape (bands, n).
        ax: The axes to draw on. The default is the current ones.

    Returns:
        Those axes.
    """
    ax = ax or plt.gca()
    for index, ((name, energy), style) in enumerate(zip(_items(energies), itertools.cycle(MARKS))):
        lone = {"marker": style["marker"], "markevery": 0.2} if predicted is None else {}
        label = entry(name) if lone else None
        ax.plot(momenta, energy, color=style["color"], linewidth=1, label=label, **lone)
        if predicted is not None:
            ax.plot(momenta, np.ma.asarray(predicted)[index], label=entry(name), **style)
    ax.set(xlabel="K", ylabel="E")
    legend(ax, fontsize="small")
    return ax


def _items(series: Series) -> Iterable[tuple[str, Any]]:
    if not hasattr(series, "items"):
        raise TypeError(f"give the values in a dict, as {{'exact': array}}: got {type(series)}")
    return series.items()
