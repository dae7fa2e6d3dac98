"""Where a transition lies, by extrapolation or finite-size scaling, and how sure that is."""

from jaxphase.finite_size import Collapse, Estimate, collapse
from jaxphase.transitions.findings import Diagram, Findings, Transition
from jaxphase.transitions.minima import Minimum, minimum
from jaxphase.transitions.questions import diagram, locate

__all__ = [
    "Collapse",
    "Diagram",
    "Estimate",
    "Findings",
    "Minimum",
    "Transition",
    "collapse",
    "diagram",
    "locate",
    "minimum",
]
