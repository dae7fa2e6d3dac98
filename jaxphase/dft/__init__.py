"""Density functionals, learned on small lattices and minimised on large ones."""

from jaxphase.dft.data import Dataset
from jaxphase.dft.files import load
from jaxphase.dft.functional import Functional, HartreeFock, ThermalMaps
from jaxphase.dft.sampling import sample
from jaxphase.dft.states import ground_state, thermal_state
from jaxphase.dft.training import train

__all__ = [
    "Dataset",
    "Functional",
    "HartreeFock",
    "ThermalMaps",
    "ground_state",
    "load",
    "sample",
    "thermal_state",
    "train",
]
