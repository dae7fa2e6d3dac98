"""The physical models, and what solvers return. k_B = 1."""

from jaxphase.graphs import Graph
from jaxphase.models.batch import Batch, temperature_grid
from jaxphase.models.bonds import per_bond
from jaxphase.models.lattices import XXZ, Hubbard, Lattice, Spinless, disorder
from jaxphase.models.magnet import MeanFieldHeisenberg
from jaxphase.models.polaron import Band, Polaron, PolaronGroundState
from jaxphase.models.results import Correlations, GroundState, ThermalState

__all__ = [
    "XXZ",
    "Band",
    "Batch",
    "Correlations",
    "Graph",
    "GroundState",
    "Hubbard",
    "Lattice",
    "MeanFieldHeisenberg",
    "Polaron",
    "PolaronGroundState",
    "Spinless",
    "ThermalState",
    "disorder",
    "per_bond",
    "temperature_grid",
]
