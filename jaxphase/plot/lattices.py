"""Values on the sites of a graph."""

import matplotlib.pyplot as plt
import numpy as np
from jaxtyping import ArrayLike, Float
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from scipy.spatial import KDTree

from jaxphase.models import Graph
from jaxphase.numerics.checks import finite_reals
from jaxphase.plot.style import GREY, plain


def on_graph(
    graph: Graph, density: Float[ArrayLike, " site"], label: str = "density", ax: Axes | None = None
) -> Axes:
    """Draw a density, or any value for each site, as the colours of a graph's sites.

    A bond across a periodic edge shows as a stub at each of its ends.

    Args:
        graph: From `jp.graphs`, or a model's `graph`.
        density: Of shape `(sites,)`.
        label: For the colour bar.
        ax: The axes to draw on. The default is the current ones.

    Returns:
        Those axes.

    Raises:
        ValueError: If there is not one value for each site.
    """
    if not isinstance(graph, Graph):
        raise TypeError(f"the first argument must be a Graph, such as model.graph: got {graph!r}")
    if (values := finite_reals(density, "density")).shape != (graph.sites,):
        raise ValueError(f"density needs the shape ({graph.sites},): got {values.shape}")
    ax, starts = ax or plt.gca(), graph.positions[graph.ends.ravel()]
    halves = np.vstack([graph.displacements, -graph.displacements]) / 2
    # A bond twice as long as the shortest may pass over a site, so it is drawn as a bow.
    lengths, along = np.linalg.norm(halves, axis=1), np.linspace(0, 1, 8)[:, None, None]
    sides = np.tile(graph.displacements @ [[0, 1], [-1, 0]], (2, 1)) / 5
    sides *= lengths[:, None] > 1.99 * lengths.min(initial=np.inf)
    segments = list((starts + along * halves + along * (2 - along) * sides).swapaxes(0, 1))
    ax.add_collection(LineCollection(segments, colors=GREY, zorder=0))
    spacing = KDTree(graph.positions).query(graph.positions, [2])[0].min()
    size = 0.6 * spacing if 0 < spacing < np.inf else 0.3
    place: dict = {"offsets": graph.positions, "offset_transform": ax.transData, "units": "xy"}
    discs = EllipseCollection(size, size, 0, array=values, cmap="cividis", **place)
    # Rounding alone must not look like a pattern.
    middle, spread = (values.min() + values.max()) / 2, np.ptp(values)
    discs.set_clim(middle + np.array([-0.5, 0.5]) * max(spread, 1e-5 * abs(middle), 1e-9))
    ax.add_collection(discs)
    ax.update_datalim(np.vstack([graph.positions - size, graph.positions + size]))
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.set_axis_off()
    ax.figure.colorbar(discs, ax=ax, label=plain(label))
    return ax
