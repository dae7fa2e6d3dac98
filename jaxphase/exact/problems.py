"""A caller's model and potentials, as the exact solvers take them."""

import jax
from jaxtyping import ArrayLike, Float

from jaxphase.exact.basis import Sector
from jaxphase.exact.hamiltonian import Couplings
from jaxphase.models import Batch, Lattice
from jaxphase.numerics.checks import array_module


def pose(
    model: Lattice, potential: Float[ArrayLike, "*batch site"]
) -> tuple[Batch, Sector, Couplings]:
    batch = Batch.of(model, potential)
    columns = [batch.potentials, *jax.tree.leaves(batch.models)]
    return batch, Sector.of(model), array_module(columns).column_stack(columns)
