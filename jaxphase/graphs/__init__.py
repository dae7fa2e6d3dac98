"""Lattices as graphs."""

from jaxphase.graphs.graph import Graph
from jaxphase.graphs.lattices import chain, honeycomb, square, triangular

__all__ = ["Graph", "chain", "honeycomb", "square", "triangular"]
