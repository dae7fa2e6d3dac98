"""The physical models, and what solvers return. Hopping t = 1, k_B = 1."""

from jaxphase.models.batch import Batch
from jaxphase.models.lattices import Hubbard, Lattice, Spinless, disorder
from jaxphase.models.magnet import MeanFieldHeisenberg
from jaxphase.models.results import Correlations, GroundState, ThermalState

__all__ = [
    "Batch",
    "Correlations",
    "GroundState",
    "Hubbard",
    "Lattice",
    "MeanFieldHeisenberg",
    "Spinless",
    "ThermalState",
    "disorder",
]
