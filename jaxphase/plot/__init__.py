"""Figures. Most functions draw on `ax`, or on the current axes, and return it."""

from jaxphase.plot.findings import (
    deciding,
    levels,
    order_parameter,
    overview,
    phase_diagram,
    slices,
)
from jaxphase.plot.lattices import on_graph
from jaxphase.plot.scaling import collapse
from jaxphase.plot.series import bands, curves, densities, distances, mean_error, parity
from jaxphase.plot.style import BLACK, BLUE, GREEN, GREY, ORANGE, PINK, SKY

__all__ = [
    "BLACK",
    "BLUE",
    "GREEN",
    "GREY",
    "ORANGE",
    "PINK",
    "SKY",
    "bands",
    "collapse",
    "curves",
    "deciding",
    "densities",
    "distances",
    "levels",
    "mean_error",
    "on_graph",
    "order_parameter",
    "overview",
    "parity",
    "phase_diagram",
    "slices",
]
