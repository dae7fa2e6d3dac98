"""Whether a candidate is a transition, and how well its place is known.

A Gaussian process is too sure of itself far from its data. So doubt here is its own 95% band
plus the largest shift under another kernel, or from leaving out the rows nearest the candidate.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxphase.transitions.candidates import RESOLUTION, Candidate, Combination
from jaxphase.transitions.findings import Transition
from jaxphase.transitions.surface import Surface

Z = 1.96  # standard deviations in half a 95% interval
_FLAT, _SLOPING = 1.5, 10  # a slope or a rise, in units of its doubt


class _Evidence(NamedTuple):
    candidate: Candidate
    transition: Transition | None  # if the change of sign is significant
    witness: float  # the largest of the candidate's, in units of its doubt


def weigh(
    surface: Surface, candidates: list[Candidate], controls: Float[np.ndarray, " control"]
) -> tuple[list[Transition], list[float]]:
    """The transitions among the candidates, and the controls of those that cannot be told."""
    evidence = [_gather(surface, candidate, controls) for candidate in candidates]
    near = RESOLUTION * np.ptp(surface.coordinates)
    softened, jumps, doubtful = [], [], []
    for candidate, transition, slope in (e for e in evidence if e.candidate.kind == "continuous"):
        if transition and slope < _FLAT:
            softened.append((candidate.places[0], transition))
        elif slope < _SLOPING:  # else it is a crossover, or a bend in the flank of a well
            doubtful.append(candidate.control)

    for candidate, transition, barrier in (e for e in evidence if e.candidate.kind == "jump"):
        control, wells = float(candidate.control), np.array(candidate.places)
        # A well that softens as the minimum jumps is one transition, which the barrier names.
        twins = [
            (place, other)
            for place, other in softened
            if np.abs(wells - place).min() < near
            and (barrier < 1 or abs(other.location - control) < other.high - other.low)
        ]
        if transition and barrier >= 1:
            softened = [entry for entry in softened if entry not in twins]
            jumps.append(transition)
        elif twins:
            place, twin = min(twins, key=lambda entry: abs(entry[1].location - control))
            wider = dataclasses.replace(
                twin, low=min(twin.low, control), high=max(twin.high, control)
            )
            softened[softened.index((place, twin))] = place, wider
        elif transition and np.ptp(wells) > near:
            jumps.append(transition)
        else:
            doubtful.append(control)
    transitions = jumps + [transition for _, transition in softened]
    return sorted(transitions, key=lambda found: found.location), doubtful


def _gather(
    surface: Surface, candidate: Candidate, controls: Float[np.ndarray, " control"]
) -> _Evidence:
    rivals = [surface.at_other_level()]
    if not surface.known[0] <= candidate.control <= surface.known[1]:
        rivals.append(surface.without_end(1 if candidate.control > surface.known[1] else -1))

    margin, std = surface.sums(controls, *candidate.margin)
    curves = [margin, margin - Z * std, margin + Z * std]
    curves += [rival.sums(controls, *candidate.margin)[0] for rival in rivals]
    location, *rest = (_nearest_zero(controls, curve, candidate.control) for curve in curves)
    shifts = np.abs(np.array(rest) - location)
    grid_error = np.interp(location, controls, np.gradient(controls)) / 100
    half_width = float(shifts[:2].max() + shifts[2:].max() + grid_error)
    transition = None
    if half_width < np.ptp(surface.known):  # NaN where a zero is missing
        ends = location - half_width, location + half_width
        transition = Transition(location, *ends, candidate.kind)

    there = np.array(location if transition else candidate.control)

    def significance(witness: Combination) -> float:
        value, std = surface.sums(there, *witness)
        shift = max(abs(rival.sums(there, *witness)[0] - value) for rival in rivals)
        return float(value / (Z * std + shift))

    return _Evidence(candidate, transition, max(map(significance, candidate.witnesses)))


def _nearest_zero(
    controls: Float[np.ndarray, " control"], values: Float[np.ndarray, " control"], near: float
) -> float:
    crossings = np.flatnonzero((values[:-1] > 0) != (values[1:] > 0))
    if len(crossings) == 0:
        return np.nan
    index = crossings[np.abs(controls[crossings] - near).argmin()]
    around = slice(max(index - 1, 0), index + 3)
    cubic = np.polynomial.Polynomial.fit(controls[around], values[around], len(values[around]) - 1)
    roots = cubic.roots()
    return float(roots[np.abs(roots - controls[index : index + 2].mean()).argmin()].real)
