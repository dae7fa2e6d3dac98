"""Where an extrapolated surface changes phase, and how sure that is."""

from jaxphase.transitions.findings import Findings, Transition
from jaxphase.transitions.verdict import locate

__all__ = ["Findings", "Transition", "locate"]
