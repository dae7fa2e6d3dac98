"""The entry point of finite-size scaling."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxphase import tables
from jaxphase.finite_size.crossings import crossings
from jaxphase.finite_size.curves import read_curves
from jaxphase.finite_size.inference import infer
from jaxphase.finite_size.results import WIDENING, Collapse, Estimate
from jaxphase.finite_size.target import Target, Units
from jaxphase.finite_size.verdict import judged
from jaxphase.finite_size.window import Feature
from jaxphase.numerics.checks import finite_reals, require_double_precision

MOST_TARGETS = 6


def collapse(
    table: Any,
    *,
    target: str | Sequence[str],
    control: str,
    size: str | None = None,
    sizes: Sequence[float] | None = None,
    error: str | Sequence[str | None] | None = None,
    exponent: float | Sequence[float | None] | None = None,
    nu: float | None = None,
    location: float | None = None,
    dimension: float = 2,
    rows: tables.Selection | None = None,
    skip_missing: bool = False,
) -> Collapse:
    """Find Tc, ν and κ in y = L^κ [f(x) + L^−ω g(x)], where x = (T − Tc) L^(1/ν).

    It needs no starting values. The intervals are averaged over the corrections to scaling.

    Args:
        table: A dict of columns, a DataFrame or a path, or a list of them.
        target: The column y, or a list of up to six that share Tc and ν.
        control: The column T.
        size: The column L.
        sizes: Instead of that, the size of each table in the list.
        error: The column of y's standard errors, or a list with one for each target.
        exponent: κ, if it is known: 0 for a Binder ratio, or −1 for a gap with z = 1. For several
            targets, a list, with None for each that is to be fitted.
        nu: ν, if it is known.
        location: Tc, if it is known.
        dimension: d, which tells when ν is small enough for a first-order transition.
        rows: Keep only these, as in `{"L": (16, None), "J": 1}`.
        skip_missing: Drop the rows that lack a value, instead of raising an error.

    Returns:
        The verdict, the estimates, and predictions at other sizes.

    Raises:
        ValueError: If the table cannot be read, or does not fit the question.
    """
    require_double_precision("a collapse")
    names: list = list(target) if isinstance(target, list | tuple) else [target]
    if not 1 <= len(names) <= MOST_TARGETS:
        raise ValueError(f"a collapse takes 1 to {MOST_TARGETS} targets: got {len(names)}")
    errors = _for_each(error, "error", len(names))
    exponents = [_number(each, "exponent") for each in _for_each(exponent, "exponent", len(names))]
    nu, location = _number(nu, "nu", positive=True), _number(location, "location")
    _number(dimension, "dimension", positive=True)
    curves = read_curves(table, names, errors, control, size, sizes, rows, skip_missing)

    feature = Feature.of(curves[0])
    critical = [feature.window(each) for each in curves]
    units = Units.of(critical[0])
    shared = {"nu": nu, "location": None if location is None else units.scaled(location, 1)[0]}
    posterior = infer(
        [
            Target.of(each, units, shared | {"exponent": given})
            for each, given in zip(critical, exponents, strict=True)
        ]
    )
    # Targets are mostly measured on the same samples, so they are not independent evidence.
    p, widening = posterior.parameters(), WIDENING * len(names) ** 0.25
    inner = Estimate.of(p.location, widening)
    place = _unless_given(location, [units.centre + units.half_range * each for each in inner])
    powers = {
        name: _unless_given(given, Estimate.of(posterior.parameters(index).exponent, widening))
        for index, (name, given) in enumerate(zip(names, exponents, strict=True))
    }
    unjudged = Collapse(
        verdict="undecided",
        reason="",
        location=place,
        nu=_unless_given(nu, np.exp(Estimate.of(np.log(p.nu), widening))),
        exponents=powers,
        first_order=False,
        control=control,
        curves=tuple(curves),
        crossings=tuple(crossings(posterior, index, place.value) for index in range(len(names))),
        posterior=posterior,
    )
    return judged(unjudged, feature, dimension)


def _unless_given(given: float | None, fitted: Any) -> Estimate:
    return Estimate(*map(float, fitted if given is None else [given] * 3))


def _for_each(value: Any, name: str, targets: int) -> list:
    values = [None] * targets if value is None else list(np.ravel(np.array(value, object)))
    if len(values) != targets:
        raise ValueError(f"{name} needs one entry for each target, so {targets}: got {values}")
    return values


def _number(value: Any, name: str, positive: bool = False) -> float | None:
    if value is None:
        return None
    if np.ndim(number := finite_reals(value, name)) or (positive and number <= 0):
        raise ValueError(f"{name} must be one{' positive' * positive} number: got {value!r}")
    return float(number)
