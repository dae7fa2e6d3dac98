"""Whether a collapse shows a transition. A flexible form fits a crossover too, so it is checked."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from jaxphase import tables
from jaxphase.finite_size.crossings import Crossing
from jaxphase.finite_size.inference import Posterior
from jaxphase.finite_size.results import Collapse, Verdict
from jaxphase.finite_size.window import Feature

FEWEST_SIZES = 3
# Set by `python -m benchmarks.scaling tuning`.
_LARGEST_NU = 4  # beyond it the curves hardly change with L, as in a crossover
_WIDEST = 0.6  # interval of Tc, as a share of the control's range
_WIDEST_NU = 2.6  # ratio of the ends of its interval, if that reaches above 1
_SETTLING = 0.7  # the crossings' speed in log L at large sizes, over that at small ones
_LEAST_CONTRAST = 0.025  # relative change of f, on the side of Tc where it changes less
_MOST_MISFIT = 0.8  # the summed amplitudes of all that is not f, in units of f's spread
_MOST_DEPARTURE = 0.05  # of one size from the others, as a share of its curve's span
_NEAR_FIRST_ORDER = 1.1  # ν d


def judged(found: Collapse, feature: Feature, dimension: float) -> Collapse:
    verdict, reason = next(_verdicts(found, feature))
    first_order = verdict != "none" and found.nu.value * dimension < _NEAR_FIRST_ORDER
    first_order &= found.nu.low < found.nu.high < 1
    notes = [
        f"ν is near 1/d or below for d = {dimension:g}, so it may be first order"
    ] * first_order
    for target in found.posterior.targets:
        rows = target.curves.take(~target.kept)
        for size, control in zip(rows.size, rows.control, strict=True):
            place = f"L = {size:g}, {tables.label(found.control)} = {control:g}"
            notes.append(f"{tables.label(rows.name)} at {place} lies far off, and was left out")
    controls, sizes = found.curves[0].control, found.curves[0].sizes
    if found.location.low == found.location.high:
        outside = not controls.min() <= found.location.value <= controls.max()
        notes += ["the given location lies outside the data"] * outside
    if verdict != "transition" and (sizes % 1).any():
        notes.append(f"the sizes run from {sizes[0]:g} to {sizes[-1]:g}: is that the right column?")
    reason = "; ".join([reason, *notes])
    return dataclasses.replace(found, verdict=verdict, reason=reason, first_order=first_order)


def _verdicts(found: Collapse, feature: Feature) -> Iterator[tuple[Verdict, str]]:
    """Every objection, the weightiest first, and at last the verdict that holds without any."""
    curves, location, nu = found.curves[0], found.location, found.nu
    if len(curves.sizes) < FEWEST_SIZES:
        count = f"{len(curves.sizes)}, where {FEWEST_SIZES} are needed"
        yield "undecided", f"the sizes are too few to tell scaling from its corrections: {count}"
    if feature.unresolved and feature.inside:
        near = f"{np.median(feature.centres):.4g}"
        yield (
            "undecided",
            f"most curves leap from one row to the next near {near}: scan finer there",
        )
    low, high = curves.control.min(), curves.control.max()
    drift = next(filter(None, (_drift(each, (high - low) / 100) for each in found.crossings)), "")
    fitted = location.low < location.high
    likely, fastest = _sharpening(found.posterior)
    # The analytic term is the same at every size, and may be all that there is.
    analytic = np.median(found.posterior.parameters().analytic)
    regular = likely < 1 / _LARGEST_NU or analytic > _MOST_MISFIT
    if regular and feature.sharpens:
        near = f"{feature.centres[-1]:.4g}"
        yield "undecided", f"the curves sharpen near {near}, but collapse poorly: scan closer to it"
    if regular and not all(target.kept.all() for target in found.posterior.targets):
        yield "undecided", "only a few rows depend on the size: if they are right, scan finer there"
    if fastest < 1 / _LARGEST_NU:
        yield "none", "the curves do not sharpen as the size grows"
    if fitted and (location.high < low or location.low > high):
        apart = "the curves do not cross" if not any(found.crossings) else "the curves do not meet"
        yield "none", f"{drift or apart}: there is no transition from {low:g} to {high:g}"
    if drift:
        yield "undecided", drift
    if fitted and not low < location.value < high:
        yield "undecided", "the curves do not cross inside the data"
    if regular:
        yield "undecided", "the curves sharpen too little, as in a crossover or a weak singularity"

    for index, crossings in enumerate(found.crossings):
        which = f" of {tables.label(found.curves[index].name)}" * (len(found.curves) > 1)
        if _misfit(found.posterior, index) > _MOST_MISFIT:
            yield "undecided", f"the collapse{which} is poor: its corrections are as large as f"
        if _departure(found.posterior, index) > _MOST_DEPARTURE:
            yield "undecided", f"the collapse{which} is poor: each size follows a curve of its own"
        contrast, monotonic = _shape(found.posterior, index)
        if fitted and contrast < _LEAST_CONTRAST:
            yield "undecided", f"the curves{which} merge, and do not clearly cross"
        if fitted and monotonic and not crossings:
            yield "undecided", f"the curves{which} do not cross"
    width = (location.high - location.low) / (high - low)
    if width > _WIDEST or nu.high > max(1, _WIDEST_NU * nu.low):
        yield "undecided", "the collapse is too loose to fix both the transition and ν"
    yield "transition", f"the curves of {len(curves.sizes)} sizes meet, and collapse"


def _drift(crossings: list[Crossing], resolution: float) -> str:
    """True crossings converge as L^−(ω + 1/ν). Those of a crossover keep moving, as log L does."""
    if len(crossings) < 3:
        return ""
    sizes, places, errors = np.transpose([crossings[i] for i in (0, len(crossings) // 2, -1)])
    steps = np.diff(places)
    early, late = np.abs(steps) / np.diff(np.log(sizes))
    onward, clear = steps[0] * steps[1] > 0, abs(steps[1]) > 3 * np.hypot(*errors[1:]) + resolution
    if not clear or (onward and late < _SETTLING * early):
        return ""
    how = "drift away" if onward else "do not settle"
    return f"the crossings {how}: {', '.join(f'{place:.4g}' for place in places)}"


def _sharpening(posterior: Posterior) -> tuple[float, float]:
    """The effective 1/ν from the smallest size to the largest: its median, and its upper bound."""
    p, span = posterior.parameters(), -posterior.targets[0].rows.log_size.min()
    rate = 1 / p.nu + p.stretch * np.expm1(-p.omega * span) / span
    return float(np.median(rate)), float(np.quantile(rate, 0.975))


def _misfit(posterior: Posterior, index: int) -> float:
    p = posterior.parameters(index)
    left_over = np.exp(p.omega * posterior.targets[index].rows.log_size.min())  # at the largest L
    distortion = (np.abs(p.stretch) + np.abs(p.gain) + np.abs(p.shift)) * left_over
    terms = p.correction + p.analytic + p.window + p.small_sizes + p.noise
    return float(np.median(terms + distortion))


def _departure(posterior: Posterior, index: int) -> float:
    rows = posterior.targets[index].rows
    error = np.median(rows.error[rows.log_size == 0])
    return float(error * np.median(posterior.parameters(index).correlated))


def _shape(posterior: Posterior, index: int) -> tuple[float, bool]:
    """How much f surely changes on both sides of Tc, and whether it does so in opposite senses.

    Where it is flat on one side, the curves only merge, as those of a chain do on cooling.
    """
    target, contrasts, signs = posterior.targets[index], [], []
    for draw in posterior.thinned(index)[::2]:
        p = target.prior.parameters(draw)
        x = (target.rows.control - p.location) * np.exp(target.rows.log_size / p.nu)
        sides = np.outer([min(x.min(), 0), max(x.max(), 0)], np.linspace(0, 1, 8))
        f = target.scaling_function(draw, sides.ravel()).reshape(sides.shape)
        changes = f - f[0, 0]
        contrasts.append(np.abs(changes).max(axis=1).min() / min(np.ptp(f), abs(f[0, 0])))
        signs.append(changes[0, 1] * changes[1, 1])
    return float(np.quantile(contrasts, 0.1)), bool(np.median(signs) < 0)
