"""The command line, each run in a new process."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator

from benchmarks.search import SSH
from benchmarks.timing import Row, clock


def run(with_peer: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for line in (
            ["--help"],
            ["extrapolate", SSH, "--target", "E", "--minimize", "K", "--scan", "lambda=0:2"],
            ["demo", "--out", f"{folder}/demo.png"],
        ):
            command = [sys.executable, "-m", "jaxphase", *line]
            timing = clock(lambda c=command: subprocess.run(c, check=True, capture_output=True), 1)
            yield Row(f"`jaxphase {line[0]}`", 1, timing, None, "")
