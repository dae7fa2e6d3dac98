"""The physical models, and what solvers return. Hopping t = 1, k_B = 1."""

from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxphase.numerics.checks import (
    AnyArray,
    array_module,
    finite_reals,
    is_traced,
    require,
    whole_number,
)


class Spinless(eqx.Module):
    """Spinless fermions: H = −Σ (c†ᵢ₊₁cᵢ + h.c.) + V Σ nᵢnᵢ₊₁ + Σ εᵢnᵢ.

    A ring is periodic for the fermions. `V` may be an array, which broadcasts against the
    leading axes of the potential ε that a solver is given.

    >>> Spinless(sites=14, particles=7, V=1.0)
    Spinless(sites=14, particles=7, V=1.0, boundary='ring')
    """

    sites: int = eqx.field(static=True)
    particles: int = eqx.field(static=True)
    V: Float[Array, "*batch"]
    boundary: Literal["ring", "open"] = eqx.field(static=True)

    def __init__(
        self,
        sites: int,
        particles: int,
        V: Float[ArrayLike, "*batch"] = 0.0,
        boundary: Literal["ring", "open"] = "ring",
    ) -> None:
        self.sites = whole_number(sites, "sites", least=1)
        self.particles = whole_number(particles, "particles", least=0)
        self.V = finite_reals(V, "V")
        self.boundary = boundary
        if particles > sites:
            raise ValueError(
                f"{particles} particles do not fit on {sites} sites: a site holds at most one."
            )
        if boundary not in ("ring", "open"):
            raise ValueError(f"boundary must be 'ring' or 'open': got {boundary!r}")
        if boundary == "ring" and sites < 3:
            raise ValueError(
                f"a ring needs at least 3 sites, or its closing bond repeats: got {sites}. "
                "Use boundary='open'."
            )

    def __repr__(self) -> str:
        return (
            f"Spinless(sites={self.sites}, particles={self.particles}, V={_summary(self.V)}, "
            f"boundary={self.boundary!r})"
        )

    @property
    def bonds(self) -> int:
        return self.sites - (self.boundary == "open")

    def with_interaction(self, V: Float[AnyArray, "*batch"]) -> "Spinless":
        """The same lattice with another V, which is taken on trust."""
        return jax.tree.map(lambda _: V, self)

    def batch(self, potential: Float[ArrayLike, "*batch site"]) -> "Batch":
        """Check `potential`, and broadcast it with V to one row a problem."""
        checked = finite_reals(potential, "the potential")
        shape = checked.shape
        if shape[-1:] != (self.sites,):
            raise ValueError(
                f"the potential has {shape[-1] if shape else 'no'} sites but the model has "
                f"{self.sites}. Its last axis must be the sites: got shape {shape}"
                + ("; did you mean potential.T?" if shape[:1] == (self.sites,) else ".")
            )
        try:
            batch = np.broadcast_shapes(np.shape(self.V), shape[:-1])
        except ValueError:
            raise ValueError(
                f"V has shape {np.shape(self.V)}, which does not broadcast against the "
                f"potential's batch {shape[:-1]}. For every V with every potential, use V[:, None]."
            ) from None
        xp = array_module((self.V, checked))
        interaction = xp.broadcast_to(xp.asarray(self.V, checked.dtype), batch).reshape(-1)
        rows = xp.broadcast_to(checked, (*batch, self.sites)).reshape(-1, self.sites)
        # A large common offset would cost digits in every matrix element.
        offset = rows.min(axis=1)
        rows, limit = rows - offset[:, None], np.finfo(rows.dtype).eps ** -0.5
        rows = require(
            rows,
            xp.maximum(rows.max(axis=1), abs(interaction)) <= limit,
            f"V or the range of the potential exceeds {limit:.1e}, beside which rounding swamps "
            "the hopping. A lower wall keeps particles out just as well",
        )
        return Batch(self.with_interaction(interaction), rows, offset, batch)


def lattice(model: Any) -> Spinless:
    """`model`, if it is one that the lattice solvers take."""
    if not isinstance(model, Spinless):
        raise TypeError(f"the first argument must be a Spinless model: got {type(model).__name__}")
    return model


class MeanFieldHeisenberg(eqx.Module):
    """The Heisenberg magnet in mean-field theory, which orders below `Tc`."""

    Tc: Float[ArrayLike, "*batch"] = 1.25

    def free_energy(
        self, m: Float[ArrayLike, "*batch"], T: Float[ArrayLike, "*batch"]
    ) -> Float[Array, "*batch"]:
        """f(m, T) = ½ (1 − Tc/T) m² + (Tc/T)³ m⁴ / 12.

        >>> float(MeanFieldHeisenberg().free_energy(m=3.0, T=1.25))
        6.75
        """
        magnetisation, temperature = finite_reals(m, "m"), finite_reals(T, "T")
        ratio = self.Tc / require(temperature, temperature > 0, "T must be positive")
        return jnp.asarray((1 - ratio) * magnetisation**2 / 2 + ratio**3 * magnetisation**4 / 12)


def disorder(
    key: PRNGKeyArray, shape: int | tuple[int, ...], width: Float[ArrayLike, "*batch"]
) -> Float[Array, "*batch site"]:
    """Random potentials: uniform on [−width/2, width/2], then shifted to zero mean.

    >>> disorder(jax.random.key(0), (1000, 14), width=4.0).shape
    (1000, 14)
    """
    widths = finite_reals(width, "width")
    widths = require(widths, widths >= 0, "width must not be negative")
    draws = jax.random.uniform(key, tuple(np.atleast_1d(shape).tolist()))
    return widths[..., None] * (draws - draws.mean(axis=-1, keepdims=True))


class GroundState(eqx.Module):
    """The total energy and the site occupations at zero temperature."""

    energy: Float[Array, "*batch"]
    density: Float[Array, "*batch site"]

    def __repr__(self) -> str:
        return f"GroundState(energy={_summary(self.energy)}, density={_summary(self.density)})"


class Batch(NamedTuple):
    """A model and its potentials as the solvers take them."""

    models: Spinless  # with a V for each row
    potentials: Float[Array, "item site"]  # less their offsets
    offsets: Float[Array, " item"]
    shape: tuple[int, ...]

    def ground_state(
        self, energy: Float[AnyArray, " item"], density: Float[AnyArray, "item site"]
    ) -> GroundState:
        """The rows' solutions, in the shape that the caller gave."""
        energy = (energy + self.models.particles * self.offsets).reshape(self.shape)
        density = density.reshape(*self.shape, self.models.sites)
        # One by one, so that the derivative of the density is dropped where it is not used.
        return GroundState(jax.device_put(energy), jax.device_put(density))


def _summary(values: Any) -> str:
    """A number as itself, and an array by its shape and range."""
    if is_traced(values) or np.size(values) == 0 or np.ndim(values) == 0:
        return str(values)
    return f"<{np.shape(values)} from {float(np.min(values)):.6g} to {float(np.max(values)):.6g}>"
