"""Where an extrapolated surface changes phase, and how sure that is."""

from jaxphase.transitions.findings import Diagram, Findings, Transition
from jaxphase.transitions.minima import Minimum, minimum
from jaxphase.transitions.questions import diagram, locate

__all__ = ["Diagram", "Findings", "Minimum", "Transition", "diagram", "locate", "minimum"]
