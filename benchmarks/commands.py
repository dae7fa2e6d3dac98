"""The command line, each run in a new process. The first finds the compilation cache empty."""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.search import SSH
from benchmarks.timing import Row, clock
from benchmarks.transitions import SCALING, noisy_gaps


def run(with_peer: bool) -> Iterator[Row]:
    question = [SSH, "--target", "E", "--minimize", "K", "--scan", "lambda=0:2"]
    scaling = [f"--{option}={column}" for option, column in SCALING.items()]
    solve = "import jaxphase as jp; jp.exact.ground_state(jp.Spinless(10, 5, 1.0), range(10))"
    for job, arguments, repeats in [
        ("import jax", ["-c", "import jax"], 5),
        ("import jaxphase", ["-c", "import jaxphase"], 5),
        ("import, and solve 10 sites", ["-c", solve], 3),
        ("jaxphase --help", ["-m", "jaxphase", "--help"], 5),
        ("jaxphase extrapolate", ["-m", "jaxphase", "extrapolate", *question], 1),
        ("jaxphase collapse", ["-m", "jaxphase", "collapse", "{}/gaps.csv", *scaling], 1),
        ("jaxphase demo", ["-m", "jaxphase", "demo", "--out", "{}/demo.png"], 1),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            noisy_gaps(20).to_csv(f"{folder}/gaps.csv", index=False)
            command = [sys.executable, *(argument.format(folder) for argument in arguments)]
            cache = {"JAX_COMPILATION_CACHE_DIR": folder} if "-m" in arguments else {}
            call = functools.partial(
                subprocess.run, command, check=True, capture_output=True, env=os.environ | cache
            )
            yield Row(job, 1, clock(call, repeats, own_memory=False), None, "")
