"""Reading back what `save` wrote."""

from typing import Any

import flax.traverse_util
import jax
import numpy as np

from jaxphase import store
from jaxphase.dft.data import Dataset
from jaxphase.dft.functional import Functional, Learned, ThermalMaps
from jaxphase.dft.lessons import LESSONS
from jaxphase.dft.network import Network, perceptron_for
from jaxphase.dft.scope import Range, Scope


def load(path: store.PathLike) -> Any:
    """The `Functional`, `ThermalMaps` or `Dataset` that was saved there."""
    return store.load(path, functional=_learned, dataset=Dataset.from_contents)


def _learned(header: dict, arrays: dict[str, np.ndarray]) -> Learned:
    scope = _scope(**header["scope"])
    form, view = LESSONS[header["form"]].form, header["view"]
    mismatch = ValueError("its network does not match its header")
    if max(view.values()) > sum(array.size for array in arrays.values()):
        raise mismatch
    perceptron, blank = perceptron_for(
        form(None, **view), bool(scope.temperatures), header["widths"]
    )
    centre = arrays.pop("centre")
    parameters = flax.traverse_util.unflatten_dict(arrays, sep="/")
    expected = jax.eval_shape(lambda: perceptron.init(jax.random.key(0), blank))
    sound = all(np.isfinite(array).all() for array in (centre, *arrays.values()))
    if (
        not sound
        or centre.shape != (2,)
        or jax.tree.map(np.shape, expected) != jax.tree.map(np.shape, parameters)
    ):
        raise mismatch
    learned = ThermalMaps if header["form"] == "maps" else Functional
    errors = {name: float(error) for name, error in header["errors"].items()}
    return learned(form(Network(perceptron, parameters, centre), **view), scope, errors)


def _scope(
    model: str,
    boundaries: list,
    interactions: list,
    fillings: list,
    temperatures: list,
    sites: int | None,
) -> Scope:
    def ranges(pairs: list) -> tuple[Range, ...]:
        return tuple((float(low), float(high)) for low, high in pairs)

    (filling,), names = ranges([fillings]), tuple(map(str, boundaries))
    return Scope(
        str(model), names, ranges(interactions), filling, ranges(temperatures), sites and int(sites)
    )
