"""Whether a candidate is a transition, and how well its place is known.

A Gaussian process is too sure of itself far from its data. So doubt here is its own 95% band
plus the largest shift under another kernel, or from leaving out the rows nearest the candidate.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxphase.transitions.candidates import RESOLUTION, Candidate
from jaxphase.transitions.findings import Transition
from jaxphase.transitions.surface import Surface

Z = 1.96  # standard deviations in half a 95% interval
_FLAT, _SLOPING = 3, 10  # a slope, in units of its doubt


class _Evidence(NamedTuple):
    candidate: Candidate
    transition: Transition | None  # if the change of sign is significant
    witness: float  # the size of the slope or barrier, in units of its doubt


def weigh(
    surface: Surface, candidates: list[Candidate], controls: Float[np.ndarray, " control"]
) -> tuple[list[Transition], list[float]]:
    """The transitions among the candidates, and the controls of those that cannot be told."""
    evidence = [_gather(surface, candidate, controls) for candidate in candidates]
    near = RESOLUTION * np.ptp(surface.coordinates)
    softened: dict[float, Transition] = {}  # by control
    places, jumps, doubtful = {}, [], []
    for candidate, transition, slope in (e for e in evidence if e.candidate.kind == "continuous"):
        if transition and slope < _FLAT:
            softened[candidate.control], places[candidate.control] = transition, candidate.places
        elif slope < _SLOPING:  # else it is a crossover, or a bend in the flank of a well
            doubtful.append(candidate.control)

    for candidate, transition, barrier in (e for e in evidence if e.candidate.kind == "jump"):
        control, wells = candidate.control, np.array(candidate.places)
        origins = [at for at, place in places.items() if np.abs(wells - place).min() < near]
        if barrier < 1 and origins:
            # With no sure barrier, a jump out of a place that softens is that same transition.
            origin = min(origins, key=lambda at: abs(at - control))
            same = softened[origin]
            low, high = min(same.low, control), max(same.high, control)
            softened[origin] = dataclasses.replace(same, low=float(low), high=float(high))
        elif transition and (barrier >= 1 or np.ptp(wells) > near):
            jumps.append(transition)
        else:
            doubtful.append(control)
    return sorted([*softened.values(), *jumps], key=lambda found: found.location), doubtful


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
    value, std = surface.sums(there, *candidate.witness)
    shift = max(abs(rival.sums(there, *candidate.witness)[0] - value) for rival in rivals)
    return _Evidence(candidate, transition, float(abs(value) / (Z * std + shift)))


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
