"""Finite-size scaling: the critical point and exponents, from curves at several sizes."""

from jaxphase.finite_size.question import collapse
from jaxphase.finite_size.results import Collapse, Estimate

__all__ = ["Collapse", "Estimate", "collapse"]
