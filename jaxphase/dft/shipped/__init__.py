"""The functionals that ship. `python -m jaxphase.dft.shipped FOLDER` makes them again."""

import functools
from pathlib import Path

from jaxphase.dft.files import load
from jaxphase.dft.functional import Functional
from jaxphase.dft.problem import describable
from jaxphase.models import Hubbard, Lattice


def default(model: Lattice, thermal: bool) -> Functional:
    if not isinstance(describable(model), Hubbard):
        return _named("spinless_thermal" if thermal else "spinless")
    if thermal:
        raise ValueError(
            "no thermal functional ships for the Hubbard model. Pass functional=jaxphase.dft.train("
            "jaxphase.dft.sample(model, key, temperature_range=(low, high)), key)."
        )
    return _named("hubbard")


@functools.cache
def _named(name: str) -> Functional:
    return load(Path(__file__).with_name(f"{name}.npz"))
