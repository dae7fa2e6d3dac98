"""Summing up the evidence along one line."""

import dataclasses
import functools

import numpy as np
from jaxtyping import Float

from jaxphase.transitions.belief import TAIL, Belief, Measurement
from jaxphase.transitions.candidates import Candidate, minima, sign_changes
from jaxphase.transitions.evidence import Evidence, assess
from jaxphase.transitions.findings import Findings, Transition, Verdict
from jaxphase.transitions.inquiry import gather
from jaxphase.transitions.landscape import Landscape
from jaxphase.transitions.line import Line
from jaxphase.transitions.routes import Route, weigh_routes

# Relative doubts: what is tolerated in a surface's shape and in a deciding quantity, and what,
# among the data themselves, means that a fit is noise.
_IN_SHAPE, _IN_QUANTITY, _FORMLESS = 0.1, 0.2, 0.25
_QUANTITIES = {"continuous": "stiffness of the minimum", "jump": "difference of two wells"}


def of_minimum(landscape: Landscape, line: Line, target: str) -> Findings:
    """Where the lowest minimum changes phase."""
    surface = landscape.whole
    doubt = surface.doubt(line)
    trusted = line.reach(doubt, _IN_SHAPE)
    if line.typical(doubt) > _FORMLESS:
        return _formless(trusted, line, surface, target)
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
    lower, upper = (line.reach(_doubt(belief, line), _IN_QUANTITY) for belief in (below, above))
    trusted = lower[0], upper[1]
    farthest = (below, above)[np.abs(np.subtract(line.extent(), line.known)).argmax()]
    farthest = dataclasses.replace(farthest, quantity=target)
    if line.typical(_doubt(farthest, line)) > _FORMLESS:
        return dataclasses.replace(_formless(trusted, line, route, target), beliefs=(farthest,))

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
    found = dataclasses.replace(found, beliefs=found.beliefs or (farthest,))

    scanned = line.grid(*line.scan, 256)
    unsure = scanned[np.abs(farthest.chance_negative(scanned) - 0.5) < 0.5 - TAIL]
    if found.verdict == "none" and len(unsure):
        reason = f"no zero is predicted, but the sign is in doubt near {unsure[0]:.4g}"
        return dataclasses.replace(found, verdict="undecided", reason=reason)
    return found


def _formless(trusted: tuple[float, float], line: Line, route: Route, target: str) -> Findings:
    reason = "the rows are too noisy, or too few near the scan, to fix a shape even between them"
    nothing = _sum_up([], trusted, line, route, target)
    return dataclasses.replace(nothing, verdict="undecided", reason=reason)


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
        reason += "".join(f"; {_why_open(e)}" for e in in_reach if e.standing == "likely")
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
            sure = line.reach(_doubt(each.belief, line), _IN_QUANTITY)
            if sure[0] <= each.location <= sure[1]:
                low, high = min(low, each.interval[0]), max(high, each.interval[1])
    for each in evidence:  # Nothing is known beyond a change that may or may not be one.
        if each.standing == "likely" and each.location < line.known[0]:
            low = min(max(low, each.location), high)
        elif each.standing == "likely" and each.location > line.known[1]:
            high = max(min(high, each.location), low)
    return low, high


def _doubt(belief: Belief, line: Line) -> Float[np.ndarray, " control"]:
    """In a quantity on the line's survey, as a fraction of its size."""
    low, median, high = belief.band(line.survey)
    size = np.maximum(np.abs(median), np.abs(belief.measured.values).max())
    return (high - low) / (2 * size)


def _why_open(evidence: Evidence) -> str:
    change = f"a change near {evidence.location:.4g}"
    if evidence.standing == "shown":
        return f"{change} lies outside the scan, but its interval reaches in"
    if not evidence.votes.all():
        return f"the levels of the search disagree on {change}"
    return f"{change} does not stand out from the uncertainty"
