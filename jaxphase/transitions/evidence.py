"""Whether a candidate is a transition, and how well its place is known."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxphase.transitions import probes
from jaxphase.transitions.belief import TAIL, Belief, Crossing
from jaxphase.transitions.candidates import RESOLUTION, Candidate
from jaxphase.transitions.landscape import Landscape
from jaxphase.transitions.line import Line
from jaxphase.transitions.routes import Probe
from jaxphase.transitions.surface import Surface

_FLAT, _SLOPING = 1, 10  # a slope or a rise, in units of its doubt
_LEAST_TILT, _LEAST_BARRIER = 3e-4, 1e-5  # of the relief, that count as such
_MOVES = 3  # Newton steps for the places of a candidate
_SHARP = 0.4  # widths of the data, within which a change of sign need not last
_WIDEST = 1.5  # widths of the data that an interval may span
_FARTHEST = 2.5  # widths of the data, beyond which only a trusted surface may propose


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
    evidence = Evidence(candidate, belief, crossing, levels, "shown")
    if crossing is None:
        open_sign = TAIL < belief.chance_negative(np.array([near]))[0] < 1 - TAIL
        return evidence._replace(
            standing="possible" if open_sign or evidence.votes.any() else "excluded"
        )
    narrow = crossing.high - crossing.low < _WIDEST * line.width
    return evidence if narrow and evidence.votes.all() else evidence.doubted()


def gather(landscape: Landscape, line: Line, trusted: tuple[float, float]) -> list[Evidence]:
    """For every change of the minimum that a surface suggests in the scan, or just outside it."""
    widths = np.array([-1, 1]) * line.width
    reach = np.sort([*trusted, *(line.known + _FARTHEST * widths)])[[0, -1]]
    low, high = np.clip(line.scan + widths / 4, *reach)
    near = RESOLUTION * np.ptp(landscape.whole.coordinates)
    found: list[Evidence] = []
    for surface, proposals in _proposals(landscape, line, (low, high)) if low < high else ():
        fresh = [new for new in proposals if not any(_repeats(new, old, near) for old in found)]
        found += [_examine(candidate, surface, landscape, line) for candidate in fresh]
    return _without_twins([each for each in found if each.standing != "excluded"], near)


def _proposals(
    landscape: Landscape, line: Line, ends: tuple[float, float]
) -> Iterator[tuple[Surface, list[Candidate]]]:
    """The most reliable first: the chosen levels, then straight trends and the other levels."""

    def inside(surface: Surface, candidates: list[Candidate]) -> tuple[Surface, list[Candidate]]:
        # The well's surface ends where the landscape goes on, and has false minima there.
        cuts = np.setdiff1d(surface.coordinates[[0, -1]], landscape.whole.coordinates[[0, -1]])
        margin = probes.STEP * np.ptp(surface.coordinates)
        return surface, [
            c for c in candidates if (abs(np.subtract.outer(c.places, cuts)) > margin).all()
        ]

    for surface in landscape.surfaces:
        yield inside(surface, surface.candidates(line, ends))
    for surface in landscape.surfaces:
        yield inside(surface, surface.straight_candidates(line, ends))
        for level in surface.settled:
            if level != surface.fit.level:
                yield inside(surface, surface.candidates(line, ends, level))


def _repeats(candidate: Candidate, known: Evidence, near: float) -> bool:
    other = known.candidate
    if (candidate.kind, candidate.falling) != (other.kind, other.falling) or not known.crossing:
        return False
    return np.abs(np.subtract(candidate.places[:2], other.places[:2])).max() < near


def _examine(candidate: Candidate, surface: Surface, landscape: Landscape, line: Line) -> Evidence:
    def judge(probe: Probe, near: float) -> Evidence:
        return assess(candidate._replace(control=near), landscape.belief(probe, line, near), line)

    probe = probes.deciding(candidate, surface, line)
    evidence = judge(probe, candidate.control)
    for _ in range(_MOVES if evidence.crossing else 0):
        if (moved := probes.better_placed(probe, landscape, line, evidence.location)) == probe:
            break
        probe, evidence = moved, judge(moved, evidence.location)
    if evidence.standing == "excluded":
        return evidence

    whole, control = landscape.whole, evidence.location
    span, relief = np.ptp(whole.coordinates), whole.relief(line)
    places = tuple(np.add(probe.places, probe.drift * control))
    lowest = whole.coordinates[whole.heights(line.settings(np.array(control))).argmin()]

    def significance(witness: Probe, least: float = _LEAST_TILT) -> float:
        value, doubt = landscape.estimate(witness, line, control)
        return value / (doubt + least * relief)

    objection = 0.0
    if np.abs(np.subtract(places, lowest)).min() > RESOLUTION * span:  # is another well lower?
        objection = significance(Probe((places[0], lowest), (1, -1)))
    if candidate.kind == "jump":
        top = np.interp(candidate.places[2], candidate.places[:2], places)
        barrier = significance(Probe((*places, top), (-0.5, -0.5, 1)), _LEAST_BARRIER)
        objection = (
            np.inf if barrier < -_FLAT or np.diff(places) < 2 * probes.STEP * span else objection
        )
        evidence = evidence if barrier > 1 else evidence.doubted()
    else:  # with a slope it is a crossover, or a bend in the flank of a well
        objection = max(
            objection, abs(significance(Probe(probe.places[:1], (span,), 1, probe.drift)))
        )
    if objection > _SLOPING:
        return evidence._replace(standing="excluded")
    return evidence.doubted() if objection > _FLAT else evidence


def _without_twins(found: list[Evidence], near: float) -> list[Evidence]:
    """One change can be seen several times: in mirror images, or as a jump and a softening.

    A jump that is shown names it. One that is not widens the interval of the softening.
    """

    def rank(evidence: Evidence) -> tuple:
        return (
            evidence.standing != "shown",
            evidence.candidate.kind != "jump",
            np.ptp(evidence.interval),
        )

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
        kinds = soft.candidate.kind, jump.candidate.kind
        if kinds != ("continuous", "jump") or not (
            soft.crossing and jump.crossing and soft.meets(jump)
        ):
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
