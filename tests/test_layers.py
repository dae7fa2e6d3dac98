"""The package's structure: what may import what, and what a public docstring holds."""

import ast
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import jaxphase as jp

ROOT = Path(jp.__file__).parent
LAYERS = [
    "numerics store tables",
    "graphs",
    "models",
    "exact polaron",
    "dft gp",
    "finite_size",
    "transitions",
    "cli cache plot studies __main__",
]
DFT_LAYERS = [
    "geometry",
    "system",
    "free_fermions",
    "functionals",
    "scf",
    "shipped",
    "states",
    "training",
    "files",
]
PUBLIC = re.findall(
    r"^::: jaxphase\.(\S+)", (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8"), re.M
)


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(("package", "layers"), [("", LAYERS), ("dft", DFT_LAYERS)])
def test_imports_point_down(package, layers):
    height = {name: index for index, names in enumerate(layers) for name in names.split()}
    prefix = f"jaxphase.{package}.".replace("..", ".")
    for path in (ROOT / package).rglob("*.py"):
        own = path.relative_to(ROOT / package).with_suffix("").parts[0]
        own = "training" if package and path.stem == "recipes" else own
        if own == "__init__":
            continue
        for name in imported(path):
            if name.startswith(prefix):
                assert height[name.removeprefix(prefix).split(".")[0]] <= height[own], (path, name)


def test_the_api_page_has_every_public_name():
    for module in jp, jp.exact, jp.dft, jp.polaron, jp.gp, jp.transitions:
        for name in module.__all__:
            if not inspect.ismodule(getattr(module, name)):
                assert f"{module.__name__}.{name}".removeprefix("jaxphase.") in PUBLIC


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_docstring_names_every_argument(name):
    thing = pkgutil.resolve_name(f"jaxphase.{name}")
    text = inspect.getdoc(thing)
    assert text
    if inspect.isfunction(thing) or "Args:" in text or "Attributes:" in text:
        arguments = set(inspect.signature(thing).parameters) - {"form"}
        assert arguments <= set(re.findall(r"^    (\w+): ", text, re.M))
        assert "Returns:" in text or inspect.isclass(thing)
