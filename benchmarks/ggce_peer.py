"""The SSH polaron's band by ggce, used well. It needs NumPy 1, and so a Python of its own.

It reads a JSON job from standard input, and prints the energies and its timings.
Each pole of G is found by secants from a guess, with a process on every core.
"""

import json
import multiprocessing
import sys
import time

from ggce import Model, SparseSolver, System
from ggce.logger import disable_logger

EXTENT, PHONONS = 3, 7


def pole(point: tuple[float, float]) -> float:
    momentum, guess = point
    before, now = guess, guess + 1e-3
    inverse_before = (1 / SOLVER.solve(momentum, before, 1e-9)).real
    # The last step is not checked: it leaves an error far below that of the truncation.
    while abs(now - before) > 9e-4:
        inverse = (1 / SOLVER.solve(momentum, now, 1e-9)).real
        step = inverse * (now - before) / (inverse - inverse_before)
        before, now, inverse_before = now, now - step, inverse
    return now


if __name__ == "__main__":
    job = json.load(sys.stdin)
    with disable_logger():
        start = time.perf_counter()
        model = Model.from_parameters(hopping=1.0)
        strength = job["strength"]
        model.add_(
            "Peierls", job["omega"], EXTENT, PHONONS, dimensionless_coupling_strength=strength
        )
        SOLVER = SparseSolver(System(model))
        ready = time.perf_counter()
        with multiprocessing.get_context("fork").Pool(job["cores"]) as pool:
            energies = pool.map(pole, zip(job["momenta"], job["guesses"], strict=True), chunksize=1)
        end = time.perf_counter()
    print(json.dumps([end - start, end - ready, energies]))
