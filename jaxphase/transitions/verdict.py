"""Summing up the evidence along one line."""

import dataclasses
import functools

import numpy as np

from jaxphase.transitions.belief import TAIL, Belief, Measurement
from jaxphase.transitions.candidates import Candidate, minima, sign_changes
from jaxphase.transitions.evidence import Evidence, assess, gather
from jaxphase.transitions.findings import Findings, Transition, Verdict
from jaxphase.transitions.landscape import Landscape
from jaxphase.transitions.line import Line
from jaxphase.transitions.routes import Route, weigh_routes

_TOLERATED = 0.2  # doubt in what decides a transition, as a fraction of its size in the data
_QUANTITIES = {"continuous": "stiffness of the minimum", "jump": "difference of two wells"}


def of_minimum(landscape: Landscape, line: Line, target: str) -> Findings:
    """Where the lowest minimum changes phase."""
    surface = landscape.whole
    trusted = surface.trusted(line)
    found = _sum_up(gather(landscape, line, trusted), trusted, line, surface, target)
    low, high = np.clip(line.scan, *trusted)
    if low < high:
        controls, heights = surface.resolved(line, (low, high))
        minimum = minima(surface.coordinates, heights)
        found = dataclasses.replace(found, controls=controls, minimum=minimum)
    if found.verdict == "none" and not surface.stays_lowest(line, controls[::3], minimum[::3]):
        reason = "no transition is predicted, but another minimum cannot be ruled out"
        return dataclasses.replace(found, verdict="undecided", reason=reason)
    return found


def of_sign(route: Route, line: Line, target: str) -> Findings:
    """Where the target changes sign."""
    measured = Measurement(route.fit.x, route.fit.y, np.sqrt(route.fit.noise))
    belief_near = functools.partial(weigh_routes, [route], None, measured, line)
    below, above = map(belief_near, line.extent())
    trusted = _sure_range(below, line)[0], _sure_range(above, line)[1]
    farthest = (below, above)[np.abs(np.subtract(line.extent(), line.known)).argmax()]

    evidence: list[Evidence] = []
    for level in sorted(route.settled, key=lambda level: level != route.fit.level):
        for cell in sign_changes(farthest.means[level]):
            control, falling = farthest.controls[cell], bool(farthest.means[level, cell] > 0)
            seen = (old.candidate.falling == falling and old.covers(control) for old in evidence)
            if trusted[0] - line.width < control < trusted[1] + line.width and not any(seen):
                new = assess(Candidate("zero", control, falling), belief_near(control), line)
                twins = (old.candidate.falling == falling and old.meets(new) for old in evidence)
                evidence += [new] * (new.standing != "excluded" and not any(twins))
    found = _sum_up(evidence, trusted, line, route, target)
    beliefs = found.beliefs or (dataclasses.replace(farthest, quantity=target),)
    found = dataclasses.replace(found, beliefs=beliefs)

    scanned = line.grid(*line.scan, 256)
    unsure = scanned[np.abs(farthest.chance_negative(scanned) - 0.5) < 0.5 - TAIL]
    if found.verdict == "none" and len(unsure):
        reason = f"no zero is predicted, but the sign is in doubt near {unsure[0]:.4g}"
        return dataclasses.replace(found, verdict="undecided", reason=reason)
    return found


def _sum_up(
    evidence: list[Evidence], trusted: tuple[float, float], line: Line, route: Route, target: str
) -> Findings:
    evidence = sorted(evidence, key=lambda each: each.location)
    low, high = _revised(trusted, evidence, line)
    in_scan = [each for each in evidence if line.scans(*each.interval)]
    in_reach = [each for each in in_scan if low <= each.location <= high]
    shown = [e for e in in_reach if e.standing == "shown" and line.scans(e.location, e.location)]
    depth = len(route.fit.levels)

    verdict: Verdict = "undecided"
    stable = "; deeper levels of the search agree" * (depth > 1)
    if shown:
        verdict, reason = "transition", f"it stands out from the uncertainty{stable}"
    elif in_reach:
        reason = _why_open(in_reach[0])
    elif low > line.scan[0] or high < line.scan[1]:
        reason = "no transition where the fit can be trusted, but the scan reaches beyond that"
    elif in_scan:
        reason = _why_open(in_scan[0])
    else:
        verdict, reason = "none", f"nothing changes over the whole scan{stable}"

    told = shown or in_reach
    zeros = np.reshape([each.levels for each in told], (-1, depth)).T.tolist()
    return Findings(
        verdict=verdict,
        reason=reason,
        transitions=tuple(Transition(e.location, *e.interval, e.candidate.kind) for e in shown),
        trusted=(low, high),
        levels=tuple(tuple(z for z in level if line.scans(z, z)) for level in zeros),
        beliefs=tuple(
            dataclasses.replace(e.belief, quantity=_QUANTITIES.get(e.candidate.kind, target))
            for e in told
        ),
        fit=route.fit,
        line=line,
        target=target,
    )


def _revised(
    trusted: tuple[float, float], evidence: list[Evidence], line: Line
) -> tuple[float, float]:
    low, high = trusted
    for each in evidence:  # What decides a transition may be known further than the surface is.
        if each.standing == "shown" and not low <= each.location <= high:
            sure = _sure_range(each.belief, line)
            if sure[0] <= each.location <= sure[1]:
                low, high = min(low, each.interval[0]), max(high, each.interval[1])
    for each in evidence:  # Nothing is known beyond a change that may or may not be one.
        if each.standing == "likely" and each.location < line.known[0]:
            low = min(max(low, each.location), high)
        elif each.standing == "likely" and each.location > line.known[1]:
            high = max(min(high, each.location), low)
    return low, high


def _sure_range(belief: Belief, line: Line) -> tuple[float, float]:
    """How far from the data a quantity is known to a fraction of its size."""
    low, median, high = belief.band(line.survey)
    size = np.maximum(np.abs(median), np.abs(belief.measured.values).max())
    return line.reach((high - low) / (2 * _TOLERATED * size))


def _why_open(evidence: Evidence) -> str:
    change = f"a change near {evidence.location:.4g}"
    if evidence.standing == "shown":
        return f"{change} lies outside the scan, but its interval reaches in"
    if not evidence.votes.all():
        return f"the levels of the search disagree on {change}"
    return f"{change} does not stand out from the uncertainty"
