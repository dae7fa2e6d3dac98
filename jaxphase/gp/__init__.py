"""Gaussian processes whose kernel is searched for, so that they can extrapolate."""

from jaxphase.gp.fit import Fit, Prediction
from jaxphase.gp.greedy import search

__all__ = ["Fit", "Prediction", "search"]
