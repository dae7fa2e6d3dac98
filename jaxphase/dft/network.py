"""The network that gives one bond's correlation energy."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

REACH = 2  # the farthest diagonal of the density matrix that the network reads

# By distance: the middle of an entry's range, and about one over its spread. The diagonal
# arrives as n − ½.
_CENTRE = np.array([0, 0.25, 0], np.float32)
_GAIN = np.array([3, 8, 8], np.float32)


class CorrelationNetwork(nn.Module):
    """Reads the density matrix in a window of `radius` sites on each side of a bond.

    Its output is unchanged by a mirror, and by exchanging particles with holes.
    """

    radius: int
    width: int = 64

    def entries(self) -> tuple[Int[np.ndarray, " entry"], Int[np.ndarray, " entry"]]:
        """The distance d and the place i in the window of each input γᵢ,ᵢ₊d."""
        size = 2 * self.radius + 2
        distance, place = np.nonzero(np.arange(REACH + 1)[:, None] + np.arange(size) < size)
        return distance, place

    @nn.compact
    def __call__(self, window: Float[Array, "bond entry"]) -> Float[Array, " bond"]:
        distance, place = self.entries()
        inputs = (window - _CENTRE[distance]) * _GAIN[distance]
        mirrored = inputs[:, np.lexsort((-place, distance))]
        # cᵢ → (−1)ⁱ c†ᵢ keeps the hopping, and flips γ − ½ at even distances.
        holes = np.where(distance % 2, 1, -1).astype(np.float32)
        images = jnp.concatenate([inputs, mirrored, holes * inputs, holes * mirrored])
        hidden = nn.silu(nn.Dense(self.width)(images))
        # Starting at zero, training sets out from Hartree-Fock.
        energies = nn.Dense(1, kernel_init=nn.initializers.zeros)(hidden)
        # Where nothing hops across the bond, as in an empty or a frozen region, nothing is added.
        hopping = window[:, 2 * self.radius + 2 + self.radius]
        return 10 * hopping**2 * energies.reshape(4, -1).mean(axis=0)
