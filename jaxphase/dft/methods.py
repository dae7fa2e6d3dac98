"""Whether a density matrix comes from orbitals, or from the pole expansion."""

from typing import Literal, get_args

from jaxphase.models import Batch
from jaxphase.numerics.checks import (
    is_traced,
    require,
    require_double_precision,
    rounding,
    whole_number,
)

Method = Literal["auto", "dense", "poles"]

_WIDEST = 1e4  # beyond which the pole expansion's small error, times the potential, would show


def takes_poles(batch: Batch, thermal: bool, method: Method) -> bool:
    if method not in get_args(Method):
        raise ValueError(f"method must be one of {get_args(Method)}: got {method!r}")
    if method != "auto":
        return method == "poles"
    # Orbitals are exact in the canonical ensemble, and take any wall, so they reach further there.
    walled = not is_traced(batch.potentials) and batch.potentials.max(initial=0) > _WIDEST
    longest = 4000 if walled else 1000 if thermal else 200
    return batch.models.sites > longest and rounding() < 1e-10


def fit_for_poles(batch: Batch) -> Batch:
    """`batch`, checked."""
    require_double_precision("the pole expansion")
    whole_number(batch.models.sites, "for the pole expansion, sites", least=12)
    potentials = require(
        batch.potentials,
        batch.potentials.max(axis=1) <= _WIDEST,
        f"the pole expansion takes a potential whose range is at most {_WIDEST:g}. "
        "Lower its walls, or use method='dense'",
    )
    return batch._replace(potentials=potentials)
