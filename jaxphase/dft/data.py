"""Exactly solved examples to learn from."""

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxphase import exact
from jaxphase.dft.functional import spinless
from jaxphase.models import Spinless, disorder
from jaxphase.numerics.checks import whole_number


class Dataset(eqx.Module):
    """Ground states of one model in many potentials."""

    model: Spinless
    potential: Float[Array, "sample site"]
    energy: Float[Array, " sample"]
    density: Float[Array, "sample site"]

    def __repr__(self) -> str:
        return f"Dataset({len(self.energy)} ground states of {self.model})"


def sample(model: Spinless, key: PRNGKeyArray, count: int = 2000, width: float = 4.0) -> Dataset:
    """Solve `model` exactly in `count` random potentials of the given `width`.

    >>> import jax
    >>> sample(Spinless(6, 3, V=1.0), jax.random.key(1), count=100)
    Dataset(100 ground states of Spinless(sites=6, particles=3, V=1.0, boundary='ring'))
    """
    if np.ndim(spinless(model).V):
        raise ValueError(f"a dataset has a single V: got an array of shape {np.shape(model.V)}")
    potential = disorder(key, (whole_number(count, "count", least=1), model.sites), width)
    state = exact.ground_state(model, potential)
    return Dataset(model, potential, state.energy, state.density)
