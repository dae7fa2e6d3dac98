"""Where the lowest minimum of a surface changes phase: each candidate, examined and judged."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from jaxphase.transitions import probes
from jaxphase.transitions.candidates import RESOLUTION, STEP, Candidate, minima
from jaxphase.transitions.criteria import sign_change
from jaxphase.transitions.ensemble import TAIL
from jaxphase.transitions.evidence import Evidence
from jaxphase.transitions.findings import Findings
from jaxphase.transitions.landscape import Landscape
from jaxphase.transitions.levels import settled_levels
from jaxphase.transitions.line import REACH, TRUSTED, Line
from jaxphase.transitions.smooth_process import PRECISION
from jaxphase.transitions.surface import Probe, Surface
from jaxphase.transitions.verdict import decide, undecided

# Empirical: an objection, in half-widths of its own 95% interval, that leaves a candidate in doubt,
# and one that rules it out.
_DOUBTFUL, _CLEAR = 2, 10
_LEAST_TILT = 3e-4  # of the relief, that counts as one
_MOVES = 5  # Newton steps for the places of a candidate
_QUANTITIES = {"continuous": "stiffness of the minimum", "jump": "difference of two wells"}


def of_minimum(landscape: Landscape, line: Line, target: str) -> Findings:
    surface = landscape.whole
    doubt = surface.doubt(line)
    trusted, formless = line.reach(doubt, TRUSTED), line.formless(doubt)
    evidence = [] if formless else _gather(landscape, line, trusted)
    found = decide(evidence, trusted, line, surface.fit, target)
    low, high = np.clip(line.scan, *trusted)
    if formless or low == high:
        return undecided(found, formless) if formless else found
    controls, heights = surface.resolved(line, (low, high))
    minimum = minima(surface.coordinates, heights)
    found = dataclasses.replace(found, controls=controls, minimum=minimum)
    if found.verdict == "none" and not surface.stays_lowest(line, controls[::3], minimum[::3]):
        reason = "no transition is predicted, but another minimum cannot be ruled out"
        return undecided(found, reason)
    return found


def _gather(landscape: Landscape, line: Line, trusted: tuple[float, float]) -> list[Evidence]:
    """For every change of the minimum that a surface suggests in the scan, or just outside it."""
    widths = np.array([-1, 1]) * line.width
    reach = np.sort([*trusted, *(line.known + REACH * widths)])[[0, -1]]
    low, high = np.clip(line.scan + widths / 2, *reach)
    near = RESOLUTION * np.ptp(landscape.whole.coordinates)
    examined: list[Candidate] = []
    found = []
    for surface, proposals in _proposals(landscape, line, (low, high)) if low < high else ():
        for candidate in proposals:
            if not any(candidate.resembles(other, near) for other in examined):
                evidence = _examine(candidate, surface, landscape, line)
                found += [evidence] if evidence else []
                examined.append(candidate)
    return _without_twins(found, landscape, near)


def _proposals(
    landscape: Landscape, line: Line, ends: tuple[float, float]
) -> Iterator[tuple[Surface, list[Candidate]]]:
    """The most reliable first: the chosen levels, then straight trends and the other levels."""

    def inside(surface: Surface, candidates: list[Candidate]) -> tuple[Surface, list[Candidate]]:
        # The well's surface ends where the landscape goes on, and has false minima there.
        cuts = np.setdiff1d(surface.coordinates[[0, -1]], landscape.whole.coordinates[[0, -1]])
        margin = STEP * np.ptp(surface.coordinates)
        clear = [(abs(np.subtract.outer(c.places, cuts)) > margin).all() for c in candidates]
        return surface, list(itertools.compress(candidates, clear))

    for surface in landscape.surfaces:
        yield inside(surface, surface.candidates(line, ends))
    for surface in landscape.surfaces:
        yield inside(surface, surface.straight_candidates(line, ends))
        for level in settled_levels(surface.fit):
            if level != surface.fit.level:
                yield inside(surface, surface.candidates(line, ends, level))


def _examine(
    candidate: Candidate, surface: Surface, landscape: Landscape, line: Line
) -> Evidence | None:
    def judge(probe: Probe, near: float, thorough: bool) -> Evidence:
        ensemble = landscape.ensemble(probe, line, near, thorough)
        marks = sign_change(ensemble, line, near, candidate.falling)
        ensemble = dataclasses.replace(ensemble, quantity=_QUANTITIES[candidate.kind])
        return Evidence(candidate.kind, ensemble, marks, line, "", probe.where(near)[:2])

    probe, control, objection = probes.deciding(candidate, surface, line), candidate.control, ""
    for _ in range(_MOVES):
        if (rough := judge(probe, control, False)).chance < 0.5:
            break
        control = rough.location
        if (moved := probes.better_placed(probe, landscape, line, control)) == probe:
            break
        probe = moved
    else:
        objection = "cannot be placed, since its minimum does not come to rest"
    if not rough.chance > TAIL:
        return None
    strength = _objection(candidate, probe, landscape, line, rough.location)
    if strength > _CLEAR or not (evidence := judge(probe, control, True)).chance > TAIL:
        return None
    if strength > _DOUBTFUL:
        objection = "may be a crossover, or lie above another minimum"
    return dataclasses.replace(evidence, objection=objection)


def _objection(
    candidate: Candidate, probe: Probe, landscape: Landscape, line: Line, control: float
) -> float:
    """How strongly the data say that this change of sign is no transition."""
    whole, places = landscape.whole, probe.where(control)
    span, relief = np.ptp(whole.coordinates), whole.relief(line)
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
    barrier = significance(Probe((*places, top), (-0.5, -0.5, 1)), PRECISION)
    if barrier < -1 or places[1] - places[0] < 2 * STEP * span:
        return np.inf
    return lower_well if barrier > 1 else max(lower_well, _CLEAR)


def _without_twins(found: list[Evidence], landscape: Landscape, near: float) -> list[Evidence]:
    """One change can be seen several times: in mirror images, or as a jump and a softening.

    A jump that is shown names it. One whose barrier alone is in doubt lends the softening half
    of its paths.
    """

    def rank(evidence: Evidence) -> tuple:
        shown_jump = not evidence.doubt and evidence.kind == "jump"
        return bool(evidence.doubt), not shown_jump, -evidence.chance

    def twins(kept: Evidence, other: Evidence) -> bool:
        if kept.kind == other.kind:
            return kept.meets(other)
        soft, jump = (kept, other) if other.kind == "jump" else (other, kept)
        (left, right), place = jump.coordinates, soft.coordinates[0]
        nearest = float(np.clip(place, left, right))
        place = 2 * nearest - place if landscape.is_even_about(nearest) else place
        # Where the barrier of a jump flattens is its spinodal, and no transition.
        spinodal = kept is jump and abs(2 * place - left - right) < (right - left) / 2
        same = spinodal or kept.meets(other) or bool(other.doubt)
        return same and left - near < place < right + near

    def pooled(kept: Evidence, other: Evidence) -> Evidence:
        crosses = not dataclasses.replace(other, objection="").doubt
        if (kept.kind, other.kind) != ("continuous", "jump") or not crosses:
            return kept
        taken = other.present & kept.present & (np.arange(len(kept.present)) % 2 == 0)
        places = np.where(taken, other.marks.places, kept.marks.places)
        return dataclasses.replace(kept, marks=kept.marks._replace(places=places))

    distinct: list[Evidence] = []
    for each in sorted(found, key=rank):
        if any(twins(kept, each) for kept in distinct):
            distinct = [pooled(kept, each) if twins(kept, each) else kept for kept in distinct]
        else:
            distinct.append(each)
    return distinct
