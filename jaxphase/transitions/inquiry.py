"""Collecting the candidates that a landscape suggests along a line, and examining each."""

import itertools
from collections.abc import Iterator

import numpy as np

from jaxphase.transitions import probes
from jaxphase.transitions.candidates import RESOLUTION, Candidate
from jaxphase.transitions.evidence import Evidence, assess, without_twins
from jaxphase.transitions.landscape import Landscape
from jaxphase.transitions.line import Line
from jaxphase.transitions.routes import Probe
from jaxphase.transitions.surface import Surface

_DOUBTFUL, _CLEAR = 1, 10  # an objection, in units of its own doubt
_LEAST_TILT, _LEAST_BARRIER = 3e-4, 1e-5  # of the relief, that count as such
_MOVES = 5  # Newton steps for the places of a candidate
_FARTHEST = 2.5  # widths of the data, beyond which only a trusted surface may propose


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
    return without_twins([each for each in found if each.standing != "excluded"], near)


def _proposals(
    landscape: Landscape, line: Line, ends: tuple[float, float]
) -> Iterator[tuple[Surface, list[Candidate]]]:
    """The most reliable first: the chosen levels, then straight trends and the other levels."""

    def inside(surface: Surface, candidates: list[Candidate]) -> tuple[Surface, list[Candidate]]:
        # The well's surface ends where the landscape goes on, and has false minima there.
        cuts = np.setdiff1d(surface.coordinates[[0, -1]], landscape.whole.coordinates[[0, -1]])
        margin = probes.STEP * np.ptp(surface.coordinates)
        clear = [(abs(np.subtract.outer(c.places, cuts)) > margin).all() for c in candidates]
        return surface, list(itertools.compress(candidates, clear))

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
    else:  # what has not come to rest is not the quantity that decides
        evidence = evidence.doubted()
    if evidence.standing == "excluded":
        return evidence
    objection = _objection(candidate, probe, landscape, line, evidence.location)
    if objection > _CLEAR:
        return evidence._replace(standing="excluded")
    return evidence.doubted() if objection > _DOUBTFUL else evidence


def _objection(
    candidate: Candidate, probe: Probe, landscape: Landscape, line: Line, control: float
) -> float:
    """How strongly the data say that this change of sign is no transition."""
    whole = landscape.whole
    span, relief = np.ptp(whole.coordinates), whole.relief(line)
    places = tuple(np.add(probe.places, probe.drift * control))
    lowest = whole.coordinates[whole.heights(line.settings(np.array(control))).argmin()]

    def significance(witness: Probe, least: float = _LEAST_TILT) -> float:
        value, doubt = landscape.estimate(witness, line, control)
        return value / (doubt + least * relief)

    lower_well = 0.0
    if np.abs(np.subtract(places, lowest)).min() > RESOLUTION * span:
        lower_well = significance(Probe((places[0], lowest), (1, -1)))
    if candidate.kind == "continuous":  # with a slope it is a crossover, or a bend in a flank
        return max(lower_well, abs(significance(Probe(probe.places[:1], (span,), 1, probe.drift))))

    top = np.interp(candidate.places[2], candidate.places[:2], places)
    barrier = significance(Probe((*places, top), (-0.5, -0.5, 1)), _LEAST_BARRIER)
    if barrier < -_DOUBTFUL or places[1] - places[0] < 2 * probes.STEP * span:
        return np.inf
    return lower_well if barrier > _DOUBTFUL else max(lower_well, _CLEAR / 2)
