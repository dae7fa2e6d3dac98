"""Reading back what `save` wrote."""

from typing import Any

import flax.traverse_util
import jax
import numpy as np

from jaxphase import store
from jaxphase.dft.data import Dataset, checked_examples
from jaxphase.dft.functional import Functional, Learned, ThermalMaps
from jaxphase.dft.lessons import LESSONS
from jaxphase.dft.network import Network, perceptron_for
from jaxphase.dft.scope import Scope
from jaxphase.models import Hubbard, Spinless

_MODELS = {"Spinless": Spinless, "Hubbard": Hubbard}


def load(path: store.PathLike) -> Any:
    """The `Functional`, `ThermalMaps` or `Dataset` that was saved there."""
    return store.load(path, functional=_learned, dataset=_dataset)


def _learned(header: dict, arrays: dict[str, np.ndarray]) -> Learned:
    scope = Scope(**{name: _frozen(value) for name, value in header["scope"].items()})
    form, view = LESSONS[header["form"]].form, header["view"]
    perceptron, blank = perceptron_for(
        form(None, **view), bool(scope.temperatures), header["widths"]
    )
    centre = arrays.pop("centre")
    parameters = flax.traverse_util.unflatten_dict(arrays, sep="/")
    expected = jax.eval_shape(lambda: perceptron.init(jax.random.key(0), blank))
    sound = all(np.isfinite(array).all() for array in (centre, *arrays.values()))
    if not sound or jax.tree.map(np.shape, expected) != jax.tree.map(np.shape, parameters):
        raise ValueError("its network does not match its header")
    learned = ThermalMaps if header["form"] == "maps" else Functional
    return learned(form(Network(perceptron, parameters, centre), **view), scope, header["errors"])


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _dataset(header: dict, arrays: dict[str, np.ndarray]) -> Dataset:
    columns: list[dict] = [{} for _ in header["parts"]]
    for label, array in arrays.items():
        index, name = label.split(".")
        columns[int(index)][name] = array
    parts = []
    for record, own in zip(header["parts"], columns, strict=True):
        lattice = record["sites"], record["particles"], own.pop("interaction"), record["boundary"]
        parts.append(checked_examples(_MODELS[record["model"]](*lattice), record["grand"], own))
    return Dataset(tuple(parts))
