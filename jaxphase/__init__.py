"""Solve what is small or easy, learn from it, and predict what is large or hard."""

import importlib
import os
from types import ModuleType
from typing import TYPE_CHECKING

import jax

from jaxphase import graphs
from jaxphase.models import (
    XXZ,
    Band,
    Correlations,
    Graph,
    GroundState,
    Hubbard,
    MeanFieldHeisenberg,
    Polaron,
    PolaronGroundState,
    Spinless,
    ThermalState,
    disorder,
    per_bond,
)
from jaxphase.numerics.checks import ConvergenceError

if TYPE_CHECKING:
    from jaxphase import dft, exact, gp, plot, polaron, studies, transitions

# JAX reads this variable only as it is imported, which may have been before it was set.
if os.environ.get("JAX_ENABLE_X64", "1").lower() not in ("0", "f", "false", "n", "no", "off"):
    jax.config.update("jax_enable_x64", True)

__all__ = [
    "XXZ",
    "Band",
    "ConvergenceError",
    "Correlations",
    "Graph",
    "GroundState",
    "Hubbard",
    "MeanFieldHeisenberg",
    "Polaron",
    "PolaronGroundState",
    "Spinless",
    "ThermalState",
    "dft",
    "disorder",
    "exact",
    "gp",
    "graphs",
    "per_bond",
    "plot",
    "polaron",
    "studies",
    "transitions",
]


def __getattr__(name: str) -> ModuleType:
    # Subpackages load on first use: flax, tinygp, pandas and matplotlib take seconds together.
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
