"""A model as the solvers take it: what is fixed when they compile, and rows of couplings."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, ArrayLike, Float, Inexact

from jaxphase.models import Batch, Graph, Lattice
from jaxphase.models.batch import energy_scales
from jaxphase.models.lattices import on_ends
from jaxphase.numerics.arrays import AnyArray, detach, xp

TOO_LARGE = "Use fewer sites, or a learned functional: jaxphase.dft.ground_state."

Couplings = Float[Array, "lane term"]


class Named(NamedTuple):
    """The columns of `Couplings`, in their order. A term that the model lacks has none."""

    potential: Float[Array, "lane site"]
    interaction: Float[Array, "lane 1"]  # V or U, if it is uniform
    field: Float[Array, "lane site"]
    walls: Float[Array, "lane bond"]  # the energy of a bond that holds just one particle
    real: Float[Array, "lane #bond"]  # of the hopping
    imaginary: Float[Array, "lane #bond"]

    @classmethod
    def of(cls, couplings: Couplings, widths: tuple[int, ...]) -> "Named":
        return cls(*xp.split(couplings, np.cumsum(widths[:-1]).tolist(), axis=1))

    @property
    def hopping(self) -> Inexact[Array, "lane #bond"] | None:
        """None is 1."""
        if self.imaginary.shape[1]:
            return self.real + 1j * self.imaginary
        return self.real if self.real.shape[1] else None


class Sector(NamedTuple):
    """All of a model that is fixed when its solver compiles."""

    graph: Graph
    species: tuple[int, ...]
    fermions: bool
    is_chain: bool
    widths: tuple[int, ...]  # of the terms in `Named`

    @staticmethod
    def of(model: Lattice) -> "Sector":
        sites, species = model.sites, model.species
        # Counting exactly would take many seconds for a million sites.
        nats = sum(
            math.lgamma(sites + 1) - math.lgamma(n + 1) - math.lgamma(sites - n + 1)
            for n in species
        )
        if (digits := nats / math.log(10)) > 100:
            raise ValueError(
                f"a lattice of {sites:,} sites is too large for exact diagonalisation: it has "
                f"about 10^{digits:.0f} states. {TOO_LARGE}"
            )
        terms = model.terms()
        walls = terms.interaction.shape[-1] * (terms.interaction.shape[-1] > 1)
        hopping = np.empty(0) if terms.hopping is None else terms.hopping
        real = hopping.shape[-1]
        field, imaginary = sites * (terms.field is not None), real * np.iscomplexobj(hopping)
        widths = sites, 1, field, walls, real, imaginary
        return Sector(model.graph, species, model.fermions, model.boundary is not None, widths)

    @property
    def sites(self) -> int:
        return self.graph.sites

    @property
    def states(self) -> int:
        return math.prod(math.comb(self.sites, particles) for particles in self.species)

    @property
    def has_field(self) -> bool:
        return self.widths[2] > 0

    @property
    def is_complex(self) -> bool:
        return self.widths[-1] > 0

    @property
    def most_hops(self) -> int:
        """From any one state."""
        bonds, degree = self.graph.ends.shape[1], int(self.graph.degrees.max())
        return sum(min(bonds, degree * min(n, self.sites - n)) for n in self.species)

    @property
    def frustration(self) -> int:
        """A bound on the hops from one state that stay within a sublattice."""
        first, second = self.graph.sublattices[self.graph.ends]
        return min(int(np.sum(first == second)) * len(self.species), self.most_hops)

    @property
    def bandwidth(self) -> float:
        """A bound on the width of the hopping term's spectrum: for a chain, free fermions'."""
        if not self.is_chain:
            return 2 * self.most_hops
        angle = math.pi / max(self.sites, 2)
        return sum(4 * math.sin(angle * particles) / math.sin(angle) for particles in self.species)


class Problems(NamedTuple):
    batch: Batch  # its offsets hold every constant
    sector: Sector
    couplings: Couplings  # in `units`
    units: Float[AnyArray, " item"]

    @classmethod
    def of(cls, model: Lattice, potential: Float[ArrayLike, "*batch site"]) -> "Problems":
        batch, sector = Batch.of(model, potential), Sector.of(model)
        terms, count = batch.models.terms(), len(batch.offsets)
        potentials, nothing = batch.potentials + terms.potential, np.zeros((count, 0))
        interaction, walls = terms.interaction, nothing
        if interaction.shape[1] != 1:
            # nᵢnⱼ is half of nᵢ + nⱼ, less half if just one of them is occupied.
            potentials = potentials + on_ends(sector.graph, interaction) / 2
            interaction, walls = np.zeros((count, 1)), -interaction / 2
        hopping = nothing if terms.hopping is None else terms.hopping
        field = nothing if terms.field is None else terms.field
        imaginary = hopping.imag if sector.is_complex else nothing
        couplings = xp.hstack([potentials, interaction, field, walls, hopping.real, imaginary])
        # Tolerances take the largest hopping to be about 1. A power of 2 costs no digit.
        largest, other = detach(energy_scales(terms, batch.potentials))
        scale = xp.where(largest > 0, largest, xp.where(other > 0, other, 1))
        units = xp.exp2(xp.ceil(xp.log2(scale) - 1e-6))
        batch = batch._replace(offsets=batch.offsets + terms.constant)
        return cls(batch, sector, (couplings / units[:, None]).astype(potentials.dtype), units)
