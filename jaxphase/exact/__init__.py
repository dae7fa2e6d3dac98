"""Exact diagonalisation of fermions and spins on any graph, for a batch of potentials."""

from jaxphase.exact.ground import correlations, ground_state
from jaxphase.exact.spectra import spectrum
from jaxphase.exact.states import Eigenstates, eigenstates
from jaxphase.exact.thermal import thermal_state

__all__ = [
    "Eigenstates",
    "correlations",
    "eigenstates",
    "ground_state",
    "spectrum",
    "thermal_state",
]
