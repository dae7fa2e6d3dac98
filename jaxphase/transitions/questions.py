"""The public questions: transitions along one control, and a phase diagram over two."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxphase import gp
from jaxphase.gp.grammar import PAPER_BASES, Bases
from jaxphase.numerics.batch import progress_bar
from jaxphase.numerics.checks import whole_number
from jaxphase.tables import Selection
from jaxphase.transitions import verdict
from jaxphase.transitions.findings import Diagram, Findings
from jaxphase.transitions.landscape import Landscape
from jaxphase.transitions.line import Line
from jaxphase.transitions.minima import minimum
from jaxphase.transitions.problem import Problem, pose
from jaxphase.transitions.routes import Route

_PIXELS = 61  # along each side of a diagram


def locate(
    table: Any,
    *,
    target: str,
    scan: Mapping[str, tuple[float, float]],
    minimize: str | None = None,
    zero: bool = False,
    at: Mapping[str, float] | None = None,
    error: str | None = None,
    minus: str | None = None,
    rows: Selection | None = None,
    skip_missing: bool = False,
    depth: int = 3,
    bases: Bases = PAPER_BASES,
) -> Findings:
    """Where along `scan` the minimum of `target` over the column `minimize` changes phase.

    With `zero=True` instead, where the target changes sign. `table` is a dict of columns, a
    DataFrame or a file's path. `at` holds any other inputs fixed, and `error` names a column of
    the target's standard deviations, unless its cells carry them as 1.23(5) does. The column
    `minus` is subtracted from the target. `rows` keeps those in ranges, as in {"T": (1.2, 3)}, or
    at values, and `skip_missing` drops those with a gap. `depth` and `bases` go to `gp.search`.

    >>> m, T = np.meshgrid(np.linspace(-1.5, 1.5, 17), np.linspace(1.5, 2, 6))
    >>> table = {"m": m, "T": T, "f": (T - 1.2) * m**2 + m**4}
    >>> found = locate(table, target="f", minimize="m", scan={"T": (1, 2)})
    >>> print(found.verdict, f"{found.transitions[0].location:.3f}")
    transition 1.200
    """
    problem = pose(
        table,
        target=target,
        minimize=minimize,
        zero=zero,
        scan=scan,
        controls=1,
        at=at,
        error=error,
        minus=minus,
        rows=rows,
        skip_missing=skip_missing,
    )
    return _learn(problem, zero, depth, bases)(problem.fixed)


def diagram(
    table: Any,
    *,
    target: str,
    scan: Mapping[str, tuple[float, float]],
    minimize: str | None = None,
    zero: bool = False,
    at: Mapping[str, float] | None = None,
    error: str | None = None,
    minus: str | None = None,
    rows: Selection | None = None,
    skip_missing: bool = False,
    depth: int = 3,
    bases: Bases = PAPER_BASES,
    lines: int = 12,
) -> Diagram:
    """The phases over the two controls in `scan`, from one search.

    It is `locate` along the first of them, on `lines` evenly spaced values of the second.
    """
    lines = whole_number(lines, "lines", least=2)
    problem = pose(
        table,
        target=target,
        minimize=minimize,
        zero=zero,
        scan=scan,
        controls=2,
        at=at,
        error=error,
        minus=minus,
        rows=rows,
        skip_missing=skip_missing,
    )
    along = _learn(problem, zero, depth, bases)
    held, found = np.linspace(*problem.scans[1], lines), []
    with progress_bar("scanning", lines) as bar:
        for value in held:
            found.append(along((float(value), *problem.fixed)))
            bar.update()

    fit, (first, second) = found[0].fit, (np.linspace(*ends, _PIXELS) for ends in problem.scans)
    names = [name for name in problem.inputs if name != minimize]
    grid: dict = dict(zip(names, [first, second[:, None], *problem.fixed], strict=True))
    values = fit.predict(grid).mean if zero else minimum(fit, minimize, grid).location
    return Diagram(tuple(found), held, first, second, np.asarray(values))


def _learn(
    problem: Problem, zero: bool, depth: int, bases: Bases
) -> Callable[[tuple[float, ...]], Findings]:
    """The findings along the first scan, as a function of where the other inputs are held."""

    def search(noise: float = 0.0) -> gp.Fit:
        error = np.hypot(noise, 0 if problem.error is None else problem.error)
        return gp.search(problem.inputs, problem.target, error=error, depth=depth, bases=bases)

    fit = search()
    settings = np.unique(fit.x[:, 0 if zero else 1 :], axis=0)
    if zero:
        judge = functools.partial(verdict.of_sign, Route("direct", fit))
    else:
        judge = functools.partial(verdict.of_minimum, Landscape(fit, search))
    return lambda fixed: judge(Line(problem.scans[0], fixed, settings), problem.name)
