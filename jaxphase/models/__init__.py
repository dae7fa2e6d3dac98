"""The physical models, and what solvers return. Hopping t = 1, k_B = 1."""

from jaxphase.models.batch import Batch, temperature_grid
from jaxphase.models.lattices import Hubbard, Lattice, Spinless, disorder
from jaxphase.models.magnet import MeanFieldHeisenberg
from jaxphase.models.polaron import Band, Polaron, PolaronGroundState
from jaxphase.models.results import Correlations, GroundState, ThermalState

__all__ = [
    "Band",
    "Batch",
    "Correlations",
    "GroundState",
    "Hubbard",
    "Lattice",
    "MeanFieldHeisenberg",
    "Polaron",
    "PolaronGroundState",
    "Spinless",
    "ThermalState",
    "disorder",
    "temperature_grid",
]
