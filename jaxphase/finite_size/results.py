"""What `collapse` returns."""

import dataclasses
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float

from jaxphase import tables
from jaxphase.finite_size.crossings import Crossing
from jaxphase.finite_size.curves import Curves
from jaxphase.finite_size.inference import Posterior
from jaxphase.gp.posterior import Prediction
from jaxphase.numerics.arrays import AnyArray
from jaxphase.numerics.checks import finite_reals, require
from jaxphase.numerics.threads import serial_blas

# Set by `python -m benchmarks.scaling tuning`, for what the model and short chains leave out.
WIDENING = 1.45
_LEAST = 0.002  # half-width: of the control's half-range, of log ν, or of κ

Verdict = Literal["transition", "none", "undecided"]


class Estimate(NamedTuple):
    """A number with its 95% interval. If it was given, the three are equal.

    Attributes:
        value: The posterior's median.
        low: The lower end of the interval.
        high: The upper end.
    """

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Float[AnyArray, " draw"], widening: float) -> "Estimate":
        low, value, high = np.quantile(draws, [0.025, 0.5, 0.975])
        below, above = np.hypot(widening * np.array([value - low, high - value]), _LEAST)
        return cls(float(value), float(value - below), float(value + above))

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.value:g}, as given"
        # Enough digits to tell the interval's ends apart.
        places = max(
            0, 1 - int(np.floor(np.log10(min(np.diff([self.low, self.value, self.high])))))
        )
        return "{:.{n}f}, 95% interval {:.{n}f} to {:.{n}f}".format(*self, n=places)


@dataclasses.dataclass(frozen=True)
class Collapse:
    """What `collapse` found. The estimates hold only if the verdict is "transition".

    Attributes:
        verdict: "transition", "none" or "undecided".
        reason: Why, in a sentence.
        location: The critical value of the control.
        nu: The exponent of the correlation length.
        exponents: κ, the power of L, of each target by name.
        first_order: Whether ν is so small that the transition may be first order.
        control: The control's name.
        curves: The rows of each target.
        crossings: For each target, where the curves y L^−κ of neighbouring sizes cross.
        posterior: Draws of all parameters.
    """

    verdict: Verdict
    reason: str
    location: Estimate
    nu: Estimate
    exponents: dict[str, Estimate]
    first_order: bool
    control: str
    curves: tuple[Curves, ...]
    crossings: tuple[list[Crossing], ...]
    posterior: Posterior

    @property
    def exponent(self) -> Estimate:
        """κ of the first target."""
        return next(iter(self.exponents.values()))

    def predict(
        self,
        control: Float[ArrayLike, "*batch"],
        size: Float[ArrayLike, "*batch"],
        target: str | None = None,
    ) -> Prediction:
        """The curve at any size, with the corrections that remain there.

        Args:
            control: Values of the control.
            size: One size, or an array that broadcasts against `control`.
            target: Which of several. The default is the first.

        Returns:
            Its `mean` and `std`, of the broadcast shape.

        Raises:
            ValueError: Unless the verdict is "transition".
        """
        if self.verdict != "transition":
            raise ValueError(f"the curves show no scaling to predict from: {self.reason}")
        names = list(self.exponents)
        if target not in (None, *names):
            raise ValueError(f"{target!r} was not fitted: the targets are {names}")
        index = 0 if target is None else names.index(target)
        fitted, units = self.posterior.targets[index], self.posterior.units
        control, size = np.broadcast_arrays(
            finite_reals(control, "control"), finite_reals(size, "size")
        )
        require(None, size > 0, "size must be positive")
        at = units.scaled(control.ravel(), size.ravel())
        with serial_blas():
            draws = np.array([fitted.predict(draw, *at) for draw in self.posterior.thinned(index)])
        low, median, high = np.quantile(draws[:, 0], [0.16, 0.5, 0.84], axis=0)
        std = WIDENING * np.hypot((high - low) / 2, np.median(draws[:, 1], axis=0))
        return Prediction(median.reshape(size.shape), std.reshape(size.shape))

    def as_dict(self) -> dict[str, Any]:
        """The summary that `jaxphase collapse --json` prints."""
        estimates = {"location": self.location, "nu": self.nu, "exponent": self.exponent}
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            **{name: each._asdict() for name, each in estimates.items()},
            "exponents": {name: each._asdict() for name, each in self.exponents.items()},
            "first_order": self.first_order,
        }

    def __repr__(self) -> str:
        lines = [
            f"{tables.label(self.control)} at the transition: {self.location}",
            f"ν: {self.nu}",
        ]
        lines += [f"exponent of {tables.label(name)}: {e}" for name, e in self.exponents.items()]
        if self.verdict == "undecided":
            lines = ["if there is a transition:", *(f"  {line}" for line in lines)]
        shown = [] if self.verdict == "none" else lines
        return "\n".join([f"verdict: {self.verdict} ({self.reason})", *shown])
