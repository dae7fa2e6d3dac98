"""Interacting fermions and spins on a chain or any graph, and their disorder."""

import functools
import math
from typing import Any, ClassVar, Literal, NamedTuple, Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Inexact, PRNGKeyArray

from jaxphase import graphs
from jaxphase.graphs import Graph
from jaxphase.models.bonds import PerBond
from jaxphase.models.results import summary
from jaxphase.numerics.arrays import AnyArray, xp
from jaxphase.numerics.checks import finite_numbers, finite_reals, require, whole_number
from jaxphase.numerics.device import require_memory

Boundary = Literal["ring", "open"]
Coupling = Inexact[AnyArray, "*batch"] | PerBond

_chain = functools.lru_cache(maxsize=16)(graphs.chain)


class Terms(NamedTuple):
    """As particles that hop: H = −Σ (t c†ⱼcᵢ + h.c.) + Σ V nn + Σ εᵢnᵢ + Σ hᵢSᶻᵢ + constant.

    `hopping` and `interaction` have one value on their last axis, or one for each bond.
    """

    hopping: Inexact[AnyArray, "*batch #bond"] | None  # None is 1
    interaction: Float[AnyArray, "*batch #bond"]
    field: Float[AnyArray, "*batch site"] | None = None
    potential: Float[AnyArray, "*batch site"] | float = 0.0  # beside the one that a solver is given
    constant: Float[AnyArray, "*batch"] | float = 0.0


class Lattice(eqx.Module):
    """What `Spinless`, `Hubbard` and `XXZ` share."""

    sites: int = eqx.field(static=True)
    boundary: Boundary | None = eqx.field(static=True)  # None unless the graph is a chain
    _graph: Graph | None = eqx.field(static=True)  # a chain's is built only when it is needed
    particles: eqx.AbstractVar[int | tuple[int, int]]

    symbol: ClassVar[str]  # of the interaction
    names: ClassVar[tuple[str, ...]]  # of all couplings
    fermions: ClassVar[bool] = True

    def _place(self, sites: int | Graph, boundary: Boundary | None) -> None:
        self._graph = sites if isinstance(sites, Graph) else None
        if isinstance(sites, tuple):
            raise TypeError(f"sites is a length or a graph, such as jp.graphs.square({sites}).")
        if not isinstance(sites, Graph):
            self.sites = whole_number(sites, "sites", least=1)
            self.boundary = "ring" if boundary is None else boundary
            return
        if boundary is not None:
            raise ValueError("a graph has its own boundary. Use its `periodic`, not `boundary`.")
        self.sites, closed = sites.sites, sites.ends.shape[1] == sites.sites
        is_chain = sites == _chain(self.sites, closed)
        self.boundary = ("ring" if closed else "open") if is_chain else None

    def __check_init__(self) -> None:
        if max(self.species) > self.sites:
            raise ValueError(
                f"{self.particles} {'particles' if self.fermions else 'up spins'} do not fit on "
                f"{self.sites} sites: a site holds at most one of a kind."
            )
        if self._graph is None and self.boundary not in ("ring", "open"):
            raise ValueError(f"boundary must be 'ring' or 'open': got {self.boundary!r}")
        if self.boundary == "ring" and self.sites < 3:
            raise ValueError(
                f"a ring needs at least 3 sites, or its closing bond repeats: got {self.sites}. "
                "Use boundary='open'."
            )
        for name, coupling in self.couplings.items():
            if name == "flux" and self.boundary is None:
                raise ValueError("flux is for chains. On a graph, give t a phase with jp.per_bond.")
            if isinstance(coupling, PerBond) and coupling.values.shape[-1:] != (self.bond_count,):
                raise ValueError(
                    f"{name} has the shape {coupling.values.shape}, but per_bond needs a last axis "
                    f"of {self.bond_count}, one value for each bond."
                )

    def __repr__(self) -> str:
        shown = [f"{name}={summary(value)}" for name, value in self.couplings.items()]
        shown[1:1] = [f"boundary={self.boundary!r}"] if self.boundary else []
        place = f"sites={self.sites}" if self.boundary else self.graph
        filling = f"{'particles' if self.fermions else 'up'}={self.particles}"
        return f"{type(self).__name__}({place}, {filling}, {', '.join(shown)})"

    @property
    def graph(self) -> Graph:
        return self._graph or _chain(self.sites, self.boundary == "ring")

    @property
    def bond_count(self) -> int:
        return self.sites - (self.boundary == "open") if self.boundary else self.graph.ends.shape[1]

    @property
    def species(self) -> tuple[int, ...]:
        """How many particles there are of each kind."""
        return self.particles if isinstance(self.particles, tuple) else (self.particles,)

    @property
    def couplings(self) -> dict[str, Coupling]:
        """Those that were given, by name."""
        return {name: getattr(self, name) for name in self.names if getattr(self, name) is not None}

    @property
    def interaction(self) -> Float[AnyArray, "*batch"]:
        return getattr(self, self.symbol)

    def with_interaction(self, interaction: Float[AnyArray, "*batch"]) -> Self:
        """The same lattice with another V or U, which is taken on trust."""
        return eqx.tree_at(lambda model: model.interaction, self, interaction)

    def terms(self) -> Terms:
        given = self.couplings
        hopping = _on_bonds(given["t"]) if "t" in given else None
        if "flux" in given:
            phase = xp.exp(1j * _on_bonds(given["flux"]) / self.sites)
            hopping = phase if hopping is None else hopping * phase
        return Terms(hopping, _on_bonds(self.interaction), getattr(self, "field", None))


def _on_bonds(coupling: Coupling) -> Inexact[AnyArray, "*batch #bond"]:
    return coupling.values if isinstance(coupling, PerBond) else xp.asarray(coupling)[..., None]


def on_ends(
    graph: Graph, values: Float[AnyArray, "*batch #bond"]
) -> Float[AnyArray, "*batch site"]:
    """For each site, the sum over its bonds."""
    if values.shape[-1] == 1:
        return values * graph.degrees
    order = np.argsort(graph.ends.ravel(), kind="stable") % graph.ends.shape[1]
    slots = np.cumsum(graph.degrees)[:, None] - 1 - np.arange(graph.degrees.max())
    used = np.arange(slots.shape[1]) < graph.degrees[:, None]
    return (values[..., order[slots * used]] * used).sum(axis=-1)


def _real(value: Any, name: str, per_bond: bool = False) -> Any:
    if not isinstance(value, PerBond):
        return finite_reals(value, name)
    if not per_bond:
        raise TypeError(f"{name} does not belong to a bond, so it does not take per_bond.")
    return PerBond(finite_reals(value.values, name))


def _hopping(value: Any) -> Coupling | None:
    return value if value is None or isinstance(value, PerBond) else finite_numbers(value, "t")


class Spinless(Lattice):
    """The t-V model: H = Σ_b [−(t_b c†ⱼcᵢ + h.c.) + V_b nᵢnⱼ] + Σ εᵢnᵢ, over the bonds b = (i, j).

    The potential ε is given to a solver. An array of `V`, `t` or `flux` is a batch, and broadcasts
    against the potential's leading axes. For a value on each bond, wrap it in `per_bond`.

    Args:
        sites: A `Graph`, or the length L of a chain. A ring needs at least 3.
        particles: The number of fermions, from 0 to the number of sites.
        V: The interaction across a bond, of shape `(*batch)` or `per_bond`.
        boundary: For a length: "ring", the default, which is periodic for the fermions, or "open".
        flux: A chain's Aharonov-Bohm phase φ, of shape `(*batch)`. It multiplies t by e^{iφ/L}.
        t: The hopping, real or complex, of shape `(*batch)` or `per_bond`. The default is 1.

    Raises:
        ValueError: If the particles do not fit, or a coupling is not finite or has a wrong shape.
        TypeError: If a size is not a whole number, or a coupling other than t is not real.

    Examples:
        >>> Spinless(sites=14, particles=7, V=1.0)
        Spinless(sites=14, particles=7, V=1.0, boundary='ring')
        >>> Spinless(graphs.square((4, 4)), 8, V=1.0)
        Spinless(Graph(16 sites, 24 bonds), particles=8, V=1.0)
    """

    particles: int = eqx.field(static=True)
    V: Coupling
    flux: Float[AnyArray, "*batch"] | None
    t: Coupling | None

    symbol: ClassVar[str] = "V"
    names: ClassVar[tuple[str, ...]] = "V", "flux", "t"

    def __init__(
        self,
        sites: int | Graph,
        particles: int,
        V: Float[ArrayLike, "*batch"] | PerBond = 0.0,
        boundary: Boundary | None = None,
        flux: Float[ArrayLike, "*batch"] | None = None,
        t: Inexact[ArrayLike, "*batch"] | PerBond | None = None,
    ) -> None:
        self._place(sites, boundary)
        self.particles = whole_number(particles, "particles", least=0)
        self.V = _real(V, "V", per_bond=True)
        self.flux = None if flux is None else _real(flux, "flux")
        self.t = _hopping(t)


class Hubbard(Lattice):
    """The Hubbard model: H = −Σ (t_b c†ⱼσcᵢσ + h.c.) + U Σ nᵢ↑nᵢ↓ + Σ εᵢ(nᵢ↑ + nᵢ↓) + Σ hᵢSᶻᵢ.

    A density is n↑ + n↓. An array of `U`, `t` or `flux` is a batch, and broadcasts against the
    potential's leading axes. For a value of t on each bond, wrap it in `per_bond`.

    Args:
        sites: A `Graph`, or the length L of a chain. A ring needs at least 3.
        particles: The pair (N↑, N↓), each from 0 to the number of sites.
        U: The on-site interaction, of shape `(*batch)`.
        boundary: For a length: "ring", the default, which is periodic for the fermions, or "open".
        flux: A chain's Aharonov-Bohm phase φ, of shape `(*batch)`. It multiplies t by e^{iφ/L}.
        t: The hopping, real or complex, of shape `(*batch)` or `per_bond`. The default is 1.
        field: The Zeeman field h, of shape `(*batch, sites)`, or one number for all sites.

    Raises:
        ValueError: If the particles do not fit, or a coupling is not finite or has a wrong shape.
        TypeError: If `particles` is not a pair of whole numbers, or U or h is not real.

    Examples:
        >>> Hubbard(sites=9, particles=(3, 3), U=4.0, boundary="open")
        Hubbard(sites=9, particles=(3, 3), U=4.0, boundary='open')
    """

    particles: tuple[int, int] = eqx.field(static=True)
    U: Float[AnyArray, "*batch"]
    flux: Float[AnyArray, "*batch"] | None
    t: Coupling | None
    field: Float[AnyArray, "*batch site"] | None

    symbol: ClassVar[str] = "U"
    names: ClassVar[tuple[str, ...]] = "U", "flux", "t", "field"

    def __init__(
        self,
        sites: int | Graph,
        particles: tuple[int, int],
        U: Float[ArrayLike, "*batch"] = 0.0,
        boundary: Boundary | None = None,
        flux: Float[ArrayLike, "*batch"] | None = None,
        t: Inexact[ArrayLike, "*batch"] | PerBond | None = None,
        field: Float[ArrayLike, "*batch site"] | None = None,
    ) -> None:
        if not np.iterable(particles) or len(particles) != 2:
            raise TypeError(f"particles must be a pair (up, down): got {particles!r}")
        up, down = (whole_number(count, "particles", least=0) for count in particles)
        self._place(sites, boundary)
        self.particles = up, down
        self.U = _real(U, "U")
        self.flux = None if flux is None else _real(flux, "flux")
        self.t = _hopping(t)
        self.field = None if field is None else on_sites(_real(field, "field"), self.sites, "field")


class XXZ(Lattice):
    """Spins ½: H = Σ_b J_b (SˣᵢSˣⱼ + SʸᵢSʸⱼ + Δ_b SᶻᵢSᶻⱼ) + Σ εᵢSᶻᵢ, over the bonds b = (i, j).

    The field ε is given to a solver as its potential, and a density is ⟨Sᶻ⟩ + ½. An array of
    `delta` or `J` is a batch. For a value on each bond, wrap it in `per_bond`.

    Args:
        sites: A `Graph`, or the length L of a chain. A ring needs at least 3.
        up: How many spins point up.
        delta: The anisotropy Δ, of shape `(*batch)` or `per_bond`. 1 is the Heisenberg model.
        J: The exchange, of shape `(*batch)` or `per_bond`. A positive one is antiferromagnetic.
        boundary: For a length: "ring", the default, or "open".

    Raises:
        ValueError: If `up` exceeds the sites, or a coupling is not finite or has a wrong shape.
        TypeError: If a size is not a whole number, or a coupling is not real.

    Examples:
        >>> XXZ(12, up=6, delta=0.5)
        XXZ(sites=12, up=6, delta=0.5, boundary='ring', J=1.0)
    """

    particles: int = eqx.field(static=True)
    delta: Coupling
    J: Coupling

    symbol: ClassVar[str] = "delta"
    names: ClassVar[tuple[str, ...]] = "delta", "J"
    fermions: ClassVar[bool] = False

    def __init__(
        self,
        sites: int | Graph,
        up: int,
        delta: Float[ArrayLike, "*batch"] | PerBond = 1.0,
        J: Float[ArrayLike, "*batch"] | PerBond = 1.0,
        boundary: Boundary | None = None,
    ) -> None:
        self._place(sites, boundary)
        self.particles = whole_number(up, "up", least=0)
        self.delta = _real(delta, "delta", per_bond=True)
        self.J = _real(J, "J", per_bond=True)

    @property
    def up(self) -> int:
        return self.particles

    def terms(self) -> Terms:
        """As hard-core bosons, with Sᶻ = n − ½."""
        exchange = _on_bonds(self.J)
        interaction = exchange * _on_bonds(self.delta)
        around = on_ends(self.graph, interaction)
        return Terms(-exchange / 2, interaction, None, -around / 2, around.sum(axis=-1) / 8)


def on_sites(
    values: Float[AnyArray, "..."], sites: int, name: str
) -> Float[AnyArray, "*batch site"]:
    """A single number is the same on every site."""
    shape = values.shape or (sites,)
    if shape[-1] != sites:
        raise ValueError(
            f"the {name} has {shape[-1]} sites but the model has {sites}. Its last axis must be "
            f"the sites: got shape {shape}"
            + (f"; did you mean {name}.T?" if shape[0] == sites else ".")
        )
    return xp.broadcast_to(values, shape)


def disorder(
    key: PRNGKeyArray, shape: int | tuple[int, ...], width: Float[ArrayLike, "*batch"]
) -> Float[Array, "*batch site"]:
    """Anderson disorder: potentials uniform on [−W/2, W/2], each then shifted to zero mean.

    Args:
        key: A random key, such as `jax.random.key(0)`.
        shape: The number of sites, or `(*batch, sites)`.
        width: W, of shape `(*batch)`.

    Returns:
        Potentials of shape `(*batch, sites)`.

    Raises:
        ValueError: If a width is negative, or the array would not fit in memory.

    Examples:
        >>> disorder(jax.random.key(0), (1000, 14), width=4.0).shape
        (1000, 14)
    """
    widths = finite_reals(width, "width")
    widths = require(widths, widths >= 0, "width must not be negative")
    sizes = tuple(np.atleast_1d(shape).tolist())
    require_memory(24 * math.prod(sizes), f"an array of shape {sizes}", "Ask for fewer potentials.")
    draws = jax.random.uniform(key, sizes)
    return (draws - draws.mean(axis=-1, keepdims=True)) * widths[..., None]
