"""The command line, each run in a new process. The first finds the compilation cache empty."""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.search import SSH
from benchmarks.timing import Row, clock


def run(with_peer: bool) -> Iterator[Row]:
    question = [SSH, "--target", "E", "--minimize", "K", "--scan", "lambda=0:2"]
    solve = "import jaxphase as jp; jp.exact.ground_state(jp.Spinless(10, 5, 1.0), range(10))"
    for job, arguments, repeats in [
        ("import jax", ["-c", "import jax"], 5),
        ("import jaxphase", ["-c", "import jaxphase"], 5),
        ("import, and solve 10 sites", ["-c", solve], 3),
        ("jaxphase --help", ["-m", "jaxphase", "--help"], 5),
        ("jaxphase extrapolate", ["-m", "jaxphase", "extrapolate", *question], 1),
        ("jaxphase demo", ["-m", "jaxphase", "demo", "--out", "{}/demo.png"], 1),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, *(argument.format(folder) for argument in arguments)]
            cache = {"JAX_COMPILATION_CACHE_DIR": folder} if "-m" in arguments else {}
            call = functools.partial(
                subprocess.run, command, check=True, capture_output=True, env=os.environ | cache
            )
            yield Row(job, 1, clock(call, repeats, own_memory=False), None, "")
