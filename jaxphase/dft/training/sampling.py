"""Training data: random potentials, solved by exact diagonalisation."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike, Float, PRNGKeyArray

from jaxphase import exact, store
from jaxphase.dft.system import supported
from jaxphase.dft.training.checkpoint import Checkpoint
from jaxphase.dft.training.dataset import Dataset, Examples, Profiles
from jaxphase.exact.sector import Sector
from jaxphase.models import Lattice, Spinless, ThermalState, disorder, temperature_grid
from jaxphase.numerics.allocation import cores
from jaxphase.numerics.batch import progress_bar
from jaxphase.numerics.checks import whole_number
from jaxphase.numerics.device import devices, on_cpu
from jaxphase.numerics.hosts import fingerprint
from jaxphase.numerics.roots import bisect

_TEMPERATURES = 48
_GRAND_UP_TO = 12  # sites


def sample(
    model: Lattice | Sequence[Lattice],
    key: PRNGKeyArray,
    count: int = 2000,
    width: Float[ArrayLike, "*sample"] = 4.0,
    temperature_range: tuple[float, float] | None = None,
    checkpoint: store.PathLike | None = None,
) -> Dataset:
    """Make training data: solve lattices in random potentials by exact diagonalisation.

    Args:
        model: A `Spinless` or `Hubbard` lattice, or a list of them. V or U may have the shape
            (count,), with a value for each potential.
        key: A random key, such as `jax.random.key(0)`.
        count: The number of potentials for each model.
        width: The disorder strength W: one number, or of shape (count,).
        temperature_range: (low, high), for thermal states. Each potential gets one temperature.
        checkpoint: A file that keeps the progress, from which the same call resumes.

    Returns:
        A `Dataset` for `train`.

    Raises:
        ValueError: If a shape or range is wrong, a lattice is too large, or the checkpoint is
            that of another call.
        TypeError: If a model has a flux, or N↑ ≠ N↓.

    Examples:
        >>> sample(Spinless(6, 3, V=1.0), jax.random.key(1), count=100)
        Dataset(100 ground states of Spinless on 6 sites)
    """
    count, several = whole_number(count, "count", least=1), isinstance(model, Sequence)
    models = [supported(each) for each in (model if isinstance(model, Sequence) else [model])]
    for name, values in ("width", width), *((each.symbol, each.interaction) for each in models):
        if np.shape(values) not in ((), (count,)):
            raise ValueError(
                f"{name} must be one number, or one for each of the {count} potentials: got shape "
                f"{np.shape(values)}"
            )
    grid = None if temperature_range is None else _grid(temperature_range, count)
    keys = jax.random.split(key, len(models)) if several else [key]
    jobs = []
    for each, own in zip(models, keys, strict=True):
        potential = np.asarray(disorder(own, (count, each.sites), width))
        jobs.append((each.with_interaction(np.broadcast_to(each.interaction, count)), potential))
    picks = np.random.default_rng(0).permutation(count) % _TEMPERATURES
    question = "" if checkpoint is None else f"{models} {fingerprint((jobs, grid))}"
    progress = Checkpoint(checkpoint, question)
    with progress_bar("sampling", count * len(jobs)) as bar:
        for index, (lattice, potential) in enumerate(jobs):
            for block in _blocks(lattice, count, grid is not None):
                if len(rows := block[block >= progress.done(index)]):
                    some = lattice.with_interaction(lattice.interaction[rows])
                    progress.add(index, _solve(some, potential[rows], grid, picks[rows]))
                bar.update(len(block))
    return progress.finish()


def _blocks(model: Lattice, count: int, thermal: bool) -> list[np.ndarray]:
    """The rows, in blocks that each keep every device busy for some seconds."""
    states = Sector.of(model).states
    rows = (2**24 if on_cpu() else 2**30) // (states * (300 if thermal else 1))
    return np.array_split(np.arange(count), -(-count // (max(rows, cores()) * len(devices()))))


def _solve(
    model: Lattice, potential: Profiles, grid: np.ndarray | None, picks: np.ndarray
) -> list[Examples]:
    ground = ground_examples(model, potential)
    if grid is None:
        return [ground]
    warm, *grand = Ensembles(model, potential, grid).examples(model.particles, picks)
    return [warm._replace(ground_density=ground.density), *grand]


def _grid(temperature_range: Any, count: int) -> Float[np.ndarray, " temperature"]:
    ends = temperature_grid(temperature_range)
    if ends.shape != (2,) or not 0 < ends[0] <= ends[1]:
        raise ValueError(f"temperature_range must be (low, high), above 0: got {temperature_range}")
    return np.geomspace(ends[0], ends[1], min(count, _TEMPERATURES))


def ground_examples(model: Lattice, potential: Profiles) -> Examples:
    state = exact.ground_state(model, potential)
    return Examples(model, False, potential, np.asarray(state.energy), np.asarray(state.density))


class Ensembles:
    """Thermal states of one lattice in many potentials, on a grid, at any particle number."""

    def __init__(self, model: Lattice, potential: Profiles, grid: np.ndarray) -> None:
        self.model, self.potential, self.grid = model, potential, grid
        self.sector = functools.cache(self._sector)

    def _lattice(self, particles: int | tuple[int, int]) -> Lattice:
        model = self.model
        return type(model)(model.sites, particles, model.interaction, model.boundary)  # type: ignore[arg-type]

    def _sector(self, particles: int | tuple[int, int]) -> ThermalState:
        state = exact.thermal_state(self._lattice(particles), self.potential, self.grid)
        return jax.tree.map(np.asarray, state)

    def examples(self, particles: int | tuple[int, int], picks: np.ndarray) -> list[Examples]:
        """The canonical state of each potential at its pick of the grid.

        Where it is cheap the grand-canonical state follows, whose finite-size effects are smaller.
        """
        model, rows, heat = self._lattice(particles), np.arange(len(picks)), self.grid[picks]

        def picked(particles: int | tuple[int, int]) -> ThermalState:
            return jax.tree.map(lambda leaf: leaf[rows, picks], self.sector(particles))

        own = picked(particles)
        columns: tuple = own.free_energy, own.density, heat, own.entropy, own.heat_capacity
        canonical = Examples(model, False, self.potential, *columns)
        if not isinstance(model, Spinless) or not 0 < model.particles < model.sites <= _GRAND_UP_TO:
            return [canonical]
        numbers = np.arange(model.sites + 1)
        sectors = jax.tree.map(lambda *leaves: np.stack(leaves), *map(picked, numbers.tolist()))
        weights = _weights(-sectors.free_energy / heat, numbers[:, None] - model.particles)
        entropy = np.sum(weights * (sectors.entropy - np.log(weights + 1e-300)), axis=0)
        free_energy = np.sum(weights * sectors.energy, axis=0) - heat * entropy
        density = np.sum(weights[..., None] * sectors.density, axis=0)
        grand = Examples(model, True, self.potential, free_energy, density, heat, entropy)
        return [canonical, grand]


def _weights(
    logarithms: Float[np.ndarray, "number sample"], excess: Float[np.ndarray, "number 1"]
) -> Float[np.ndarray, "number sample"]:
    """P(N) ∝ Z_N exp(μN/T), from ln Z_N, at the μ that leaves no mean `excess` of particles."""

    def weights(mu: np.ndarray) -> np.ndarray:
        exponents = logarithms + mu * excess
        factors = np.exp(exponents - exponents.max(axis=0))
        return factors / factors.sum(axis=0)

    ends = np.outer([-2, 2], np.ptp(logarithms, axis=0) + 10)
    return weights(bisect(lambda mu: np.sum(weights(mu) * excess, axis=0), ends, 60)[0][0])
