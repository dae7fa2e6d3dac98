"""Bands of the SSH polaron, beside ggce."""

import itertools
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import jaxphase as jp
from benchmarks.timing import Row, Timing, clock_from_cold
from jaxphase.numerics.allocation import cores
from jaxphase.polaron.selection import select

OMEGA, STRENGTH = 3.0, 0.55
MOMENTA = np.linspace(0, np.pi, 10)


def run(with_peer: bool) -> Iterator[Row]:
    def ssh(omega: float, strength: float | np.ndarray) -> jp.Polaron:
        return jp.Polaron(omega, ssh=np.sqrt(strength * omega / 2))

    def afresh() -> jp.Band:
        select.cache_clear()
        return jp.polaron.band(ssh(OMEGA, STRENGTH), MOMENTA)

    truth = jp.polaron.band(ssh(OMEGA, STRENGTH), MOMENTA, tolerance=1e-8).energy
    peer = _ggce(np.asarray(truth)) if with_peer else None
    nearby = itertools.cycle(STRENGTH * np.linspace(1, 1.01, 50))
    table, scan = np.linspace(0, 2, 21), np.linspace(0, np.pi, 35)
    jobs = {
        "10 momenta, choosing clouds each time": afresh,
        "10 momenta, a nearby λ each time": lambda: jp.polaron.band(
            ssh(OMEGA, next(nearby)), MOMENTA
        ),
        "1000 momenta": lambda: jp.polaron.band(ssh(OMEGA, STRENGTH), np.linspace(0, np.pi, 1000)),
        "35 momenta x 21 λ, ω = 6": lambda: jp.polaron.band(ssh(6.0, table), scan),
        "35 momenta x 21 λ, ω = 3": lambda: jp.polaron.band(ssh(3.0, table), scan),
        "ground state": lambda: jp.polaron.ground_state(ssh(OMEGA, STRENGTH)),
    }
    for name, call in jobs.items():
        select.cache_clear()
        ours = clock_from_cold(call)
        points, accuracy = ours.result.energy.size, f"estimated {ours.result.error.max():.0e}"
        if call is afresh:
            accuracy = f"errs by {np.abs(ours.result.energy - truth).max():.0e}"
            accuracy += f"; peer {np.abs(peer.result - truth).max():.0e}" if peer else ""
        # The peer's first call is its ten points, and its warm time is scaled to the job.
        scaled = peer and peer._replace(warm=peer.warm * points / len(MOMENTA))
        yield Row(name, points, ours, scaled if points > 1 else None, accuracy)


def _ggce(truth: np.ndarray) -> Timing:
    job = {"omega": OMEGA, "strength": STRENGTH, "cores": cores(), "momenta": MOMENTA.tolist()}
    script = Path(__file__).with_name("ggce_peer.py")
    printed = subprocess.check_output(
        [os.environ["GGCE_PYTHON"], script],
        input=json.dumps(job | {"guesses": truth.tolist()}).encode(),
        stderr=subprocess.DEVNULL,  # it logs every slightly negative spectral weight
        env=os.environ | {"OMP_NUM_THREADS": "1"},
    )
    first, warm, energies = json.loads(printed.splitlines()[-1])
    return Timing(first, warm, np.array(energies))
