"""Functionals of the density matrix γ of a non-interacting system, which a mean field controls."""

from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxphase.dft import orbitals, poles
from jaxphase.dft.form import Form, Shape
from jaxphase.dft.mixing import anderson
from jaxphase.dft.network import Network
from jaxphase.dft.problem import Bands, Problem, Scalar
from jaxphase.numerics.linear import take
from jaxphase.numerics.minimise import Evaluation

_DISTANCES = np.arange(3)

# By distance: the middle of an entry's range, and about one over its spread.
_CENTRE = np.array([0, 0.25, 0], np.float32)
_GAIN = np.array([3, 8, 8], np.float32)


class MeanField(Form):
    """The interaction to first order."""

    optimizer: ClassVar = anderson()
    max_steps: ClassVar = 2000

    def start(self, problem: Problem) -> Bands:
        # A trace of noise, or a symmetric potential could hold the minimisation on a saddle.
        noise = np.random.default_rng(0).normal(size=(len(_DISTANCES), problem.sites))
        return jnp.asarray(1e-4 * noise)

    def energy(self, problem: Problem, bands: Bands) -> Scalar:
        if problem.spins == 2:
            return problem.interaction * jnp.sum(bands[0] ** 2)
        contacts = _contacts(problem, bands)
        if problem.thermal:
            contacts += _projection(problem, bands)[0]
        return problem.interaction * contacts

    def sea(self, problem: Problem, hamiltonian: Bands) -> tuple[Bands, Scalar, Scalar]:
        """γ of free fermions, their entropy, and a better `problem.guess`."""
        exists, guess = problem.exists(_DISTANCES), problem.guess
        if problem.poles:
            bands, entropy, guess = poles.fermi_sea(problem, exists * hamiltonian)
        else:
            bands, entropy = orbitals.fermi_sea(problem, exists * hamiltonian)
        return exists * bands, entropy, guess

    def evaluate(self, problem: Problem, field: Bands) -> Evaluation:
        """The true gradient is −χ (field − ∂energy/∂γ), where the response −χ is positive.

        So the bracket alone also points uphill, and is far better conditioned.
        """
        bare = jnp.zeros_like(field).at[0].set(problem.potential).at[1].set(-2)
        bands, entropy, guess = self.sea(problem, bare + field)
        energy, wanted, added = self.slopes(problem, bands)
        mismatch = field - wanted / problem.spins
        free = problem.spins * (jnp.sum(bare * bands) - problem.smearing * entropy)
        extras = {"bands": bands, "entropy": problem.spins * entropy + added, "hint": guess}
        return Evaluation(free + energy, mismatch, jnp.abs(mismatch).max(), extras)


class KohnSham(MeanField):
    """Adds a correlation energy, from γ in a window of `radius` sites on each side of a bond.

    It is unchanged by a mirror, and by exchanging particles with holes.
    """

    network: Network
    radius: int = eqx.field(static=True)
    diagonals: int = eqx.field(static=True)  # of γ, that the network reads

    kind: ClassVar = "kohn-sham"

    def shape(self, thermal: bool) -> Shape:
        return Shape(len(self._window()[0]), 1 + thermal)

    def _window(self) -> tuple[Int[np.ndarray, " entry"], ...]:
        """The distance d and the place i in the window of each input γᵢ,ᵢ₊d."""
        size, distances = 2 * self.radius + 2, _DISTANCES[: self.diagonals]
        return np.nonzero(distances[:, None] + np.arange(size) < size)

    def windows(self, problem: Problem, bands: Bands) -> list[Float[Array, "entry site"]]:
        """The entries around each bond, and their mirror image."""
        distance, place = self._window()
        window = problem.entries(bands, place - self.radius, place - self.radius + distance)
        return [window, take(window, np.lexsort((-place, distance)))]

    def images(self, problem: Problem, bands: Bands) -> list[Float[Array, "entry site"]]:
        distance = self._window()[0][:, None]
        windows = self.windows(problem, bands.at[0].add(-0.5))
        windows = [(window - _CENTRE[distance]) * _GAIN[distance] for window in windows]
        # cᵢ → (−1)ⁱ c†ᵢ keeps the hopping, and flips γ − ½ at even distances.
        holes = np.where(distance % 2, 1, -1).astype(np.float32)
        return windows + [window * holes for window in windows]

    def finite_size(self, problem: Problem, bands: Bands) -> Float[Array, " output"]:
        """What multiplies each of the network's outputs. All but the first vanish on long rings."""
        if problem.thermal:
            return jnp.array([1, _projection(problem, bands)[1]])
        return jnp.ones(1, bands.dtype)

    def energy(self, problem: Problem, bands: Bands) -> Scalar:
        outputs = self.network(problem, self.images(problem, bands))
        local = outputs @ self.finite_size(problem, bands)
        correlation = problem.interaction**2 * _activity(problem, bands) @ local
        return super().energy(problem, bands) + correlation


def _contacts(problem: Problem, bands: Bands) -> Scalar:
    """Σ (nᵢnᵢ₊₁ − γ²ᵢ,ᵢ₊₁)."""
    return jnp.sum(bands[0] * problem.entries(bands, 1, 1) - bands[1] ** 2)


def _activity(problem: Problem, bands: Bands) -> Float[Array, " site"]:
    """About the size of each bond's correlation energy over V²: none where nothing can move."""
    spread = bands[:1] * (1 - bands[:1])
    here, there = spread[0], problem.entries(spread, 1, 1)
    if problem.spins == 2:
        return 0.05 * (here + there) * problem.exists(1)
    if problem.thermal:
        return here * there / (2 + 2 * problem.temperature)
    return 0.2 * bands[1] ** 2


def _projection(problem: Problem, bands: Bands) -> tuple[Scalar, Scalar]:
    """What fixing the particle number adds to the contacts, and 1/σ² for that number's variance σ².

    The first is right to order 1/σ⁴. Both are zero in the grand ensemble.
    """

    def product(left: Bands, right: Bands) -> Bands:
        between = np.arange(-2, 3)[:, None]
        return jnp.sum(
            problem.entries(left, 0, between) * problem.entries(right, between, _DISTANCES), axis=0
        )

    # On the smallest rings the last band repeats the others.
    bands *= np.array([[1], [1], [min(max(problem.sites - 3, 0), 2) / 2]], np.float32)
    # T ∂γ/∂μ = γ(1 − γ). In the cold, the bands that are not stored cancel what is left of it.
    first = jnp.tanh(3 * problem.temperature) * (bands - product(bands, bands))
    # Cut down to bands, these two do not commute, and either alone would tell left from right.
    second = first - product(first, bands) - product(bands, first)
    total = first[0].sum()
    reciprocal = total / (total**2 + 0.02)
    second -= second[0].sum() * reciprocal * first
    # Less one site's own share, this is exact for equal sites at high temperature.
    variance = total - first[0] @ first[0] * reciprocal
    # In a gap 1/σ² levels off at 2, as Skellam's distribution has it. Unbounded, it would pay to
    # open one.
    inverse = problem.canonical * (variance**4 + 1 / 16) ** -0.25
    added = inverse**2 / 2 * _contacts(problem, second) - inverse * _contacts(problem, first)
    return added, inverse
