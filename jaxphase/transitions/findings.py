"""What `locate` and `diagram` return."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxphase.finite_size.results import Verdict
from jaxphase.gp import Fit
from jaxphase.tables import label
from jaxphase.transitions.ensemble import TAIL, Ensemble
from jaxphase.transitions.evidence import Kind
from jaxphase.transitions.line import Line


@dataclasses.dataclass(frozen=True)
class Transition:
    """One phase transition.

    Attributes:
        location: The critical value of the control.
        low: The lower end of its 95% interval.
        high: The upper end.
        kind: "continuous" where a minimum softens, "zero" where a curve vanishes, "peak" where it
            diverges or peaks, and "jump" for a first-order transition.
        exponent: The critical exponent of a zero, β in y ∝ |t − t_c|^β, or of a divergence, γ in
            y ∝ |t − t_c|^−γ. None if the curve follows no power law there.
        laws: The posterior weight of each law that has this transition, the largest first.
    """

    location: float
    low: float
    high: float
    kind: Kind
    exponent: float | None = None
    laws: dict[str, float] = dataclasses.field(default_factory=dict, compare=False)


@dataclasses.dataclass(frozen=True)
class Findings:
    """What `locate` found along one control.

    Attributes:
        verdict: "transition", "none" or "undecided".
        reason: Why, in a sentence.
        transitions: In rising order, and all inside `trusted`.
        trusted: The range of the control over which the extrapolation is reliable. The verdict
            is only about the part of it that was scanned.
        levels: Where each level of the kernel search, taken alone, puts the transitions.
        ensembles: The posterior of the quantity that marks each transition, for `plot.deciding`.
        fit: The search over the whole table. Its inputs are any minimised column, the control, and
            then those of `at`.
        line: The path of the scan, and where the data lie along it.
        target: The name of what was fitted.
        controls: A grid of shape (n,) over the scan, as far as the whole surface is trusted.
        minimum: The coordinate of the minimum at each of them, of shape (n,).
    """

    verdict: Verdict
    reason: str
    transitions: tuple[Transition, ...]
    trusted: tuple[float, float]
    levels: tuple[tuple[float, ...], ...]
    ensembles: tuple[Ensemble, ...]
    fit: Fit
    line: Line
    target: str
    controls: Float[np.ndarray, " control"] = dataclasses.field(default_factory=lambda: np.empty(0))
    minimum: Float[np.ndarray, " control"] = dataclasses.field(default_factory=lambda: np.empty(0))

    @property
    def zero(self) -> bool:
        """Whether the question was about a curve, with `zero` or `peak`, and so has no minimum."""
        return self.fit.x.shape[1] == self.line.data.shape[1]

    @property
    def control(self) -> str:
        return label((self.fit.columns or ())[0 if self.zero else 1])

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
        lines = [f"verdict: {self.verdict} ({self.reason})"]
        for found in self.transitions:
            # Enough digits to tell the interval's ends apart, wherever zero lies.
            digits = 3 + int(np.log10(1 + abs(found.location) / (found.high - found.low)))
            lines.append(
                f"{found.kind} at {self.control} = {found.location:#.{digits}g}, "
                f"95% interval {found.low:#.{digits}g} to {found.high:#.{digits}g}"
            )
            lines[-1] += "" if found.exponent is None else f", exponent {found.exponent:.3g}"
            shares = (f"{law} {share:.0%}" for law, share in found.laws.items() if share > TAIL)
            lines.append(f"  laws: {', '.join(shares)}")
        low, high = map(self.line.text, self.trusted)
        lines.append(f"trusted: {self.control} from {low} to {high}")
        shown = (", ".join(map(self.line.text, level)) or "none" for level in self.levels)
        lines.append("levels: " + "; ".join(f"GPL-{n} {text}" for n, text in enumerate(shown)))
        if not self.zero:
            lines.append(f"kernel of the surface: {self.fit.name}")
        if not self.zero and (rough := np.count_nonzero(self.fit.roughness)):
            lines.append(f"rough: {rough} of {len(self.fit.y)} rows lie off its smooth surface")
        return "\n".join(lines)


@dataclasses.dataclass(frozen=True)
class Diagram:
    """What `diagram` found over two controls.

    Attributes:
        lines: The `Findings` along the first control, one for each value in `held`.
        held: Those values of the second control, of shape (lines,).
        first: A grid of the first control, of shape (61,).
        second: A grid of the second control, of shape (61,).
        values: The coordinate of the minimum, or with `zero` the target, of shape (second, first).
            It is filled everywhere, trusted or not.
    """

    lines: tuple[Findings, ...]
    held: Float[np.ndarray, " line"]
    first: Float[np.ndarray, " column"]
    second: Float[np.ndarray, " row"]
    values: Float[np.ndarray, "row column"]

    @property
    def fit(self) -> Fit:
        return self.lines[0].fit

    @property
    def controls(self) -> tuple[str, ...]:
        return tuple(map(label, (self.fit.columns or ())[0 if self.lines[0].zero else 1 :][:2]))

    def __repr__(self) -> str:
        def summary(found: Findings) -> str:
            changes = (f"{t.kind} at {t.location:.4g}" for t in found.transitions)
            low, high = found.trusted
            return f"{', '.join(changes) or found.verdict}; trusted from {low:.4g} to {high:.4g}"

        first, second = self.controls
        rows = zip(self.held, self.lines, strict=True)
        lines = (f"{second} = {value:.4g}: {summary(found)}" for value, found in rows)
        return "\n".join([f"transitions in {first}", *lines, f"kernel: {self.fit.name}"])
