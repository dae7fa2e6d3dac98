"""Training and minimising a functional, with its mean errors of energy a site / density.

It has no peer: nothing else gives this accuracy by an approximation. `exact` times the truth.
"""

from collections.abc import Iterator

import jax
import numpy as np

import jaxphase as jp
from benchmarks.timing import Row, clock_from_cold

WIDTH = 4.0
BATCHES = {
    1.0: ((14, 2000), (18, 200), (14, 1), (100, 200), (200, 20), (1000, 1)),
    2.0: ((14, 2000), (18, 200)),
}


def run(with_peer: bool) -> Iterator[Row]:
    for interaction, batches in BATCHES.items():
        training = clock_from_cold(lambda V=interaction: _train(V), repeats=1)
        yield Row(f"V = {interaction:g}: sample and train", 1, training, None, "")
        for sites, count in batches:
            yield _rings(jp.Spinless(sites, sites // 2, interaction), count, training.result)


def _train(interaction: float) -> "jp.dft.Functional":
    data = jp.dft.sample(jp.Spinless(10, 5, interaction), jax.random.key(2001))
    return jp.dft.train(data, jax.random.key(2002))


def _rings(ring: jp.Spinless, count: int, functional: "jp.dft.Functional") -> Row:
    potentials = np.asarray(jp.disorder(jax.random.key(2003), (count, ring.sites), WIDTH))
    ours = clock_from_cold(lambda: jp.dft.ground_state(ring, potentials, functional=functional), 2)
    accuracy = ""
    if ring.sites <= 18 and count > 1:
        truth = jp.exact.ground_state(ring, potentials)
        plain = jp.dft.ground_state(ring, potentials, functional=jp.dft.HartreeFock())
        accuracy = "; Hartree-Fock ".join(
            f"{np.abs(state.energy - truth.energy).mean() / ring.sites:.1e} / "
            f"{np.abs(state.density - truth.density).mean():.1e}"
            for state in (ours.result, plain)
        )
    return Row(f"V = {ring.V:g}: {count} x {ring.sites} sites", count, ours, None, accuracy)
