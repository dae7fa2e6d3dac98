"""What `locate` returns."""

import dataclasses
from typing import Any, Literal

import numpy as np
from jaxtyping import Float

from jaxphase.gp import Fit


@dataclasses.dataclass(frozen=True)
class Transition:
    location: float
    low: float  # the ends of its 95% interval
    high: float
    kind: Literal["continuous", "jump"]


@dataclasses.dataclass(frozen=True)
class Findings:
    verdict: Literal["transition", "none", "undecided"]
    reason: str
    transitions: tuple[Transition, ...]  # in rising order, all inside `trusted`
    trusted: tuple[float, float]  # the range of the control over which the fit can be believed
    fit: Fit  # its inputs are the minimised column, the scanned one, then those of `at`
    controls: Float[np.ndarray, " control"]  # a grid over the trusted part of the scan
    minimum: Float[np.ndarray, " control"]  # where the minimised column's minimum lies there

    def as_dict(self) -> dict[str, Any]:
        """The summary that `jaxphase extrapolate --json` prints."""
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "trusted": list(self.trusted),
            "kernel": self.fit.name,
            "transitions": [dataclasses.asdict(found) for found in self.transitions],
        }

    def __repr__(self) -> str:
        control = (self.fit.columns or ())[1]
        lines = [f"verdict: {self.verdict} ({self.reason})"]
        for found in self.transitions:
            # Enough digits to tell the interval's ends apart, wherever zero lies.
            digits = 3 + int(np.log10(1 + abs(found.location) / (found.high - found.low)))
            lines.append(
                f"{found.kind} at {control} = {found.location:#.{digits}g}, "
                f"95% interval {found.low:#.{digits}g} to {found.high:#.{digits}g}"
            )
        lines.append(f"trusted: {control} from {self.trusted[0]:.4g} to {self.trusted[1]:.4g}")
        return "\n".join([*lines, f"kernel: {self.fit.name}"])
