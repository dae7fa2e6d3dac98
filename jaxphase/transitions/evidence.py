"""What is known of a candidate: how well its change of sign is shown, and where."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxphase.transitions.belief import TAIL, Belief, Crossing
from jaxphase.transitions.candidates import Candidate
from jaxphase.transitions.line import Line

_SHARP = 0.4  # widths of the data, within which a change of sign need not last
_SAME = 0.5  # widths of the data, within which two levels have the same change
_WIDEST = 1.5  # widths of the data that an interval may span


class Evidence(NamedTuple):
    candidate: Candidate
    belief: Belief  # in what decides it: a stiffness, a rival's height, or the target itself
    crossing: Crossing | None
    levels: Float[np.ndarray, " level"]  # where each level of the leading route has it, or NaN
    standing: Literal["shown", "likely", "possible", "excluded"]

    @property
    def location(self) -> float:
        return self.crossing.location if self.crossing else self.candidate.control

    @property
    def interval(self) -> tuple[float, float]:
        return self.crossing[1:] if self.crossing else (self.location, self.location)

    @property
    def votes(self) -> np.ndarray:
        """Whether each of the levels that should agree has it."""
        return np.isfinite(self.levels[self.belief.settled[self.belief.leading]])

    def covers(self, control: float) -> bool:
        return self.interval[0] <= control <= self.interval[1]

    def meets(self, other: "Evidence") -> bool:
        return self.covers(other.location) or other.covers(self.location)

    def doubted(self) -> "Evidence":
        return self._replace(standing="likely") if self.standing == "shown" else self


def assess(candidate: Candidate, belief: Belief, line: Line) -> Evidence:
    """From the change of sign alone."""
    crossing = belief.crossing(candidate.control, candidate.falling, _SHARP * line.width)
    near = crossing.location if crossing else candidate.control
    levels = belief.zeros_by_level(near, candidate.falling)
    levels[np.abs(levels - near) > _SAME * line.width] = np.nan
    evidence = Evidence(candidate, belief, crossing, levels, "shown")
    if crossing is None:
        open_sign = TAIL < belief.chance_negative(np.array([near]))[0] < 1 - TAIL
        possible = open_sign or evidence.votes.any()
        return evidence._replace(standing="possible" if possible else "excluded")
    narrow = crossing.high - crossing.low < _WIDEST * line.width
    return evidence if narrow and evidence.votes.all() else evidence.doubted()


def without_twins(found: list[Evidence], near: float) -> list[Evidence]:
    """One change can be seen several times: in mirror images, or as a jump and a softening.

    A jump that is shown names it. One that is not widens the interval of the softening.
    """

    def rank(evidence: Evidence) -> tuple:
        shown, jumps = evidence.standing == "shown", evidence.candidate.kind == "jump"
        return not shown, not jumps, np.ptp(evidence.interval)

    def twins(first: Evidence, second: Evidence) -> bool:
        if first.candidate.kind == second.candidate.kind:
            apart = np.subtract.outer(first.candidate.places[:2], second.candidate.places[:2])
            alike = first.covers(second.location) and second.covers(first.location)
            return alike or (first.meets(second) and np.abs(apart).min() < near)
        soft, jump = (first, second) if second.candidate.kind == "jump" else (second, first)
        left, right = jump.candidate.places[:2]
        between = left - near < soft.candidate.places[0] < right + near
        return between and (first.meets(second) or second.standing != "shown")

    def widened(soft: Evidence, jump: Evidence) -> Evidence:
        named = (soft.candidate.kind, jump.candidate.kind) == ("continuous", "jump")
        if not (named and soft.crossing and jump.crossing and soft.meets(jump)):
            return soft
        ends = [*soft.interval, *filter(np.isfinite, jump.crossing)]
        return soft._replace(crossing=Crossing(soft.location, min(ends), max(ends)))

    kept: list[Evidence] = []
    for evidence in sorted(found, key=rank):
        if any(twins(other, evidence) for other in kept):
            kept = [widened(other, evidence) if twins(other, evidence) else other for other in kept]
        else:
            kept.append(evidence)
    return kept
