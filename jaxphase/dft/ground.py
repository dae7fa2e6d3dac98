"""Ground states from a functional, with implicit derivatives."""

import functools
from typing import NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float

from jaxphase.dft.functional import HartreeFock, spinless
from jaxphase.dft.selfconsistency import MIXER, Relaxed, chunking, relax, response
from jaxphase.models import Batch, GroundState, Spinless
from jaxphase.numerics.batch import batch_map
from jaxphase.numerics.checks import ConvergenceError, require, rounding, whole_number


class _Settings(NamedTuple):
    optimizer: optax.GradientTransformation
    tolerance: float
    max_steps: int


def ground_state(
    model: Spinless,
    potential: Float[ArrayLike, "*batch site"],
    *,
    functional: HartreeFock,
    optimizer: optax.GradientTransformation = MIXER,
    tolerance: float | None = None,
    max_steps: int = 2000,
) -> GroundState:
    """The minimum of `functional`, from `train` or `HartreeFock()`, in each potential.

    `optimizer` moves the mean field until no entry is more than `tolerance` (1e-8 in double
    precision) from self-consistency. The default is Anderson mixing.

    >>> import jaxphase as jp
    >>> ring = jp.Spinless(sites=6, particles=3, V=1.0)
    >>> state = jp.dft.ground_state(ring, [0] * 6, functional=jp.dft.HartreeFock())
    >>> print(f"{state.energy:.6f}")
    -3.166667
    """
    if not isinstance(functional, HartreeFock):
        raise TypeError(
            f"functional must come from dft.train, or be dft.HartreeFock(): got {functional!r}"
        )
    if tolerance is None:
        tolerance = max(1e-8, 300 * rounding())
    settings = _Settings(optimizer, tolerance, whole_number(max_steps, "max_steps", least=1))
    batch = Batch.of(functional.admit(spinless(model)), potential)
    relaxed = _solve(settings, functional, batch.models, batch.potentials)
    return batch.ground_state(relaxed.energy, relaxed.density)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solve(
    settings: _Settings,
    functional: HartreeFock,
    models: Spinless,
    potentials: Float[Array, "item site"],
) -> Relaxed:
    # A trace of noise, or a symmetric potential could hold the minimisation on a saddle.
    seed = 1e-4 * np.random.default_rng(0).normal(size=(functional.reach + 1, models.sites))
    fields = np.broadcast_to(seed, (len(potentials), *seed.shape))
    relaxed = batch_map(
        relax,
        (functional, settings.tolerance, settings.max_steps),
        (models, potentials, fields),
        chunking(models.sites, len(potentials)),
        label="minimising",
        optimizer=settings.optimizer,
    )
    return require(
        relaxed,
        relaxed.error <= settings.tolerance,
        f"the minimisation did not reach tolerance={settings.tolerance:g} in "
        f"max_steps={settings.max_steps}. Raise either, or try another optimizer; "
        "below V = −1.5 there may be no sound minimum",
        ConvergenceError,
    )


@_solve.defjvp
def _solve_jvp(settings: _Settings, primals: tuple, tangents: tuple) -> tuple[Relaxed, Relaxed]:
    relaxed = _solve(settings, *primals)
    count, sites = relaxed.density.shape
    shared, items = (primals[0], tangents[0]), (primals[1:], tangents[1:], relaxed)
    return relaxed, batch_map(response, shared, items, chunking(sites, count))
