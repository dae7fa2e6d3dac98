"""Exact answers for lattices small enough to hold their many-body state."""

from jaxphase.exact.ground import ground_state

__all__ = ["ground_state"]
