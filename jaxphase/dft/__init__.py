"""Density functionals, learned on small lattices and minimised on large ones."""

from jaxphase.dft.data import Dataset, sample
from jaxphase.dft.functional import Functional, HartreeFock
from jaxphase.dft.ground import ground_state
from jaxphase.dft.training import train

__all__ = ["Dataset", "Functional", "HartreeFock", "ground_state", "sample", "train"]
