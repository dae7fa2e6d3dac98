"""⟨nᵢnⱼ⟩, ⟨c†ᵢcⱼ⟩ and ⟨SᶻᵢSᶻⱼ⟩ of a state."""

from functools import lru_cache

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Inexact, Int

from jaxphase.exact.basis import configurations, removals
from jaxphase.exact.layouts import places
from jaxphase.exact.sector import Sector
from jaxphase.models import Correlations
from jaxphase.numerics.arrays import AnyArray
from jaxphase.numerics.linear import take


class Correlator(eqx.Module):
    """Holds the tables of each species."""

    places: Int[AnyArray, "up down"]  # a single column for spinless fermions
    occupied: tuple[Bool[AnyArray, "state site"], ...]
    removals: tuple[tuple[Int[AnyArray, "fewer site"], Int[AnyArray, "fewer site"]], ...]
    fermions: bool = eqx.field(static=True)

    def __call__(self, vector: Inexact[Array, "row tile"]) -> Correlations:
        amplitudes = take(vector.ravel(), self.places)
        probabilities = (amplitudes.conj() * amplitudes).real
        occupied = [table.astype(probabilities.dtype) for table in self.occupied]
        alike, one_body = [], jnp.zeros(())
        for axis, (sources, signs) in enumerate(self.removals):
            alike.append(occupied[axis].T * probabilities.sum(axis=1 - axis) @ occupied[axis])
            removed = signs[..., None] * take(jnp.moveaxis(amplitudes, axis, 0), sources)  # cᵢ|ψ⟩
            one_body += jnp.einsum("mis,mjs->ij", removed.conj(), removed)
        pairs, up = sum(alike[1:], alike[0]), jnp.diag(alike[0])
        if len(occupied) == 2:
            unlike = occupied[0].T @ probabilities @ occupied[1]
            spins, down = (pairs - unlike - unlike.T) / 4, jnp.diag(alike[1])
            return Correlations(
                pairs + unlike + unlike.T, one_body, spins, up, down, jnp.diag(unlike)
            )
        if self.fermions:
            return Correlations(pairs, one_body)
        spins = pairs - (up + up[:, None]) / 2 + 1 / 4
        return Correlations(pairs, one_body, spins, up, 1 - up, 0 * up)


@lru_cache(maxsize=2)
def build_correlator(sector: Sector, cut: bool) -> Correlator:
    occupied = tuple(configurations(sector.sites, particles) for particles in sector.species)
    where = places(sector, cut).reshape(len(occupied[0]), -1)
    tables = tuple(removals(each, sector.fermions) for each in occupied)
    with jax.ensure_compile_time_eval():
        return jax.device_put(Correlator(where, occupied, tables, sector.fermions))
