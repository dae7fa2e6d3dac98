"""The `jaxphase` command. Results go to standard output; progress and errors to standard error."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxphase import store, studies
from jaxphase.cache import keep_compiled_programs
from jaxphase.numerics.checks import ConvergenceError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_INTERRUPTED = 130  # what typer exits with on Ctrl-C
_Rows = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=LOW:HIGH", help="Keep only these rows, or those at NAME=VALUE."),
]
_SkipMissing = Annotated[
    bool, typer.Option("--skip-missing", help="Drop the rows that lack a value.")
]
_Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

app = typer.Typer(
    help="Solve what is small or easy, learn from it, and predict what is large or hard.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    """The entry point."""
    keep_compiled_programs()
    try:
        app(prog_name="jaxphase")
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:  # Python would wait for whatever XLA is still running
            os._exit(_INTERRUPTED)
        raise


@app.command()
def demo(
    out: Annotated[Path, typer.Option(help="Where the figure goes.")] = Path("jaxphase-demo.png"),
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seeds every random choice.")] = 0,
) -> None:
    """Run both methods end to end, each checked against the exact answer."""
    from jaxphase.studies.demo import run

    with _plain_errors():
        _check_figure_path(out)
        results = run(seed)
        print(results.table())
        _save(results.figure(), out)
        print(f"\nSaved {out}")


@app.command()
def extrapolate(
    file: Annotated[
        Path,
        typer.Argument(
            help="A table, or - for standard input. Without a header, give its columns by number."
        ),
    ],
    target: Annotated[str, typer.Option(help="The column to fit, such as an energy.")],
    scan: Annotated[list[str], typer.Option(metavar="NAME=LOW:HIGH", help="Where to look.")],
    minimize: Annotated[
        str | None, typer.Option(help="The column over which the target is minimised.")
    ] = None,
    zero: Annotated[bool, typer.Option("--zero", help="Instead, find where it vanishes.")] = False,
    peak: Annotated[
        bool, typer.Option("--peak", help="Instead, find where it diverges or peaks.")
    ] = False,
    at: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Hold another input column.")
    ] = None,
    error: Annotated[str | None, typer.Option(help="The column of error bars.")] = None,
    minus: Annotated[str | None, typer.Option(help="A column to subtract from the target.")] = None,
    rows: _Rows = None,
    skip_missing: _SkipMissing = False,
    depth: Annotated[int, typer.Option(help="The last level of the kernel search.")] = 3,
    plot: Annotated[
        Path | None, typer.Option(help="Save a figure of the data and the extrapolation here.")
    ] = None,
    as_json: _Json = False,
) -> None:
    """Find the transitions in a table, from data on one side of them or on both."""
    from jaxphase.transitions import locate

    with _plain_errors():
        if len(scan) > 1:
            raise ValueError("give --scan once. For two controls, see jaxphase.transitions.diagram")
        control, (low, high) = _assignment(scan[0], "--scan", "NAME=LOW:HIGH")
        held = [_assignment(text, "--at", "NAME=VALUE") for text in at or []]
        fixed = {name: value for name, (value,) in held}
        if len(fixed) < len(held):
            raise ValueError("--at names one column twice")
        if plot:
            _check_figure_path(plot)
        found = locate(
            file,
            target=target,
            minimize=minimize,
            zero=zero,
            peak=peak,
            scan={control: (low, high)},
            at=fixed,
            error=error,
            minus=minus,
            rows=_selection(rows or []),
            skip_missing=skip_missing,
            depth=depth,
        )
        print(json.dumps(found.as_dict(), ensure_ascii=False) if as_json else found)
        if plot:
            from jaxphase.plot import overview

            _save(overview(found), plot)


@app.command()
def collapse(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Tables, or - for standard input. Without a header, give columns by number."
        ),
    ],
    target: Annotated[list[str], typer.Option(help="The observable. Repeat it to fit several.")],
    control: Annotated[str, typer.Option(help="The column that is scanned, such as T.")],
    size: Annotated[str | None, typer.Option(help="The column of system sizes.")] = None,
    sizes: Annotated[
        str | None, typer.Option(metavar="16,32,64", help="Instead, the size of each file.")
    ] = None,
    error: Annotated[
        list[str] | None, typer.Option(help="The column of error bars, once for each target.")
    ] = None,
    exponent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NUMBER",
            help="The target's power of L: 0 for a Binder ratio. Once for each target, or 'fit'.",
        ),
    ] = None,
    nu: Annotated[str | None, typer.Option(metavar="NUMBER", help="Fix the exponent ν.")] = None,
    location: Annotated[float | None, typer.Option(help="Fix the critical point.")] = None,
    dimension: Annotated[
        float, typer.Option(help="Of the lattice, to judge whether it may be first order.")
    ] = 2,
    rows: _Rows = None,
    skip_missing: _SkipMissing = False,
    plot: Annotated[
        Path | None, typer.Option(help="Save the curves, their collapse and their crossings here.")
    ] = None,
    as_json: _Json = False,
) -> None:
    """Find a critical point and its exponents by finite-size scaling, with no starting guess."""
    from jaxphase import finite_size

    with _plain_errors():
        if plot:
            _check_figure_path(plot)
        powers = [None if text == "fit" else _number(text, "--exponent") for text in exponent or []]
        found = finite_size.collapse(
            files,
            target=target,
            control=control,
            size=size,
            sizes=[_number(text, "--sizes") for text in sizes.split(",")] if sizes else None,
            error=error or None,
            exponent=powers or None,
            nu=None if nu is None else _number(nu, "--nu"),
            location=location,
            dimension=dimension,
            rows=_selection(rows or []),
            skip_missing=skip_missing,
        )
        print(json.dumps(found.as_dict(), ensure_ascii=False) if as_json else found)
        if plot:
            from jaxphase.plot import scaling

            _save(scaling.collapse(found), plot)


@app.command()
def reproduce(
    out: Annotated[Path, typer.Option(help="The folder for the figures.")],
    study: Annotated[
        str | None, typer.Argument(help=f"One of {', '.join(studies.STUDIES)}. All, if left out.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer points, shorter training.")] = False,
) -> None:
    """Compute the papers' figures from scratch, and print their numbers beside ours."""
    with _plain_errors():
        names = list(studies.STUDIES) if study is None else [studies.known(study)]
        out.mkdir(parents=True, exist_ok=True)
        for name in names:
            store.require_writable(out / f"{name}.png")
        reports = studies.run_all(quick) if study is None else [studies.run(study, quick)]
        for name, report in zip(names, reports, strict=True):
            _save(report.figure, out / f"{name}.png")
            print(f"{report}\n\nSaved {out / name}.png\n", flush=True)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, ConvergenceError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None


def _number(text: str, option: str) -> float:
    numerator, slash, denominator = text.partition("/")
    try:
        return float(numerator) / (float(denominator) if slash else 1)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"{option} takes numbers, such as 1.75 or 7/4: got {text!r}") from None


def _assignment(text: str, option: str, form: str) -> tuple[str, list[float]]:
    name, _, right = text.rpartition("=")
    complaint = ValueError(f"{option} takes {form}: got {text!r}")
    try:
        numbers = [float(number) for number in right.split(":")]
    except ValueError:
        raise complaint from None
    if not name or len(numbers) != form.count(":") + 1:
        raise complaint
    return name.strip(), numbers


def _selection(texts: list[str]) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    for text in texts:
        name, _, right = map(str.strip, text.rpartition("="))
        if not name or not right or name in chosen:
            raise ValueError(
                f"--rows takes NAME=LOW:HIGH or NAME=VALUE, once for a column: got {text!r}"
            )
        try:
            ends = tuple(float(end) if end.strip() else None for end in right.split(":"))
            chosen[name] = ends if len(ends) > 1 else ends[0]
        except ValueError:
            chosen[name] = right  # a label
    return chosen


def _save(figure: "Figure", path: Path) -> None:
    with store.replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)


def _check_figure_path(path: Path) -> None:
    """Complain before the work rather than after it."""
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise ValueError(f"a figure's name must end in .png, .pdf or .svg: got {path}")
    store.require_writable(path)
