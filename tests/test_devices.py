"""Each case needs JAX set up in its own way, and so a process of its own."""

import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxphase as jp

SCRIPT = """
import sys, jax, numpy as np
if len(sys.argv) > 2:
    jax.distributed.initialize(sys.argv[2], num_processes=2, process_id=int(sys.argv[3]))
import jaxphase as jp
from jaxphase.numerics.batch import Chunks, batch_map

def where(x):
    return x + jax.lax.axis_index("device")

ring, eps = jp.Spinless(8, 4, 1.0), np.random.default_rng(0).normal(size=(333, 8))
exact, learned = jp.exact.ground_state(ring, eps), jp.dft.ground_state(ring, eps)
shards = batch_map(where, (), (np.zeros(9),), Chunks(1, 8)) if jax.device_count() > 1 else 0
np.savez(sys.argv[1], *jax.tree.leaves((exact, learned)), shards=shards)
if jax.process_count() > 1:
    try:
        jp.exact.ground_state(ring, eps + jax.process_index() * eps)
    except ValueError as error:
        print(error)
"""


def launch(*arguments, **environment):
    command = [sys.executable, "-c", SCRIPT, *map(str, arguments)]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"} | environment
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def finish(process):
    with process:
        try:
            printed, _ = process.communicate(timeout=200)
        finally:
            process.kill()
    assert process.returncode == 0
    return printed


def assert_as_here(path, tolerances):
    ring, eps = jp.Spinless(8, 4, 1.0), np.random.default_rng(0).normal(size=(333, 8))
    with jax.default_device(jax.devices("cpu")[0]):
        here = jax.tree.leaves((jp.exact.ground_state(ring, eps), jp.dft.ground_state(ring, eps)))
    with np.load(path) as there:
        for index, (values, tolerance) in enumerate(zip(here, tolerances, strict=True)):
            assert_allclose(there[f"arr_{index}"], values, rtol=0, atol=tolerance)
        return there["shards"]


def test_four_devices_share_a_batch_that_they_do_not_divide(tmp_path):
    finish(launch(tmp_path / "out.npz", JAX_NUM_CPU_DEVICES="4"))
    assert assert_as_here(tmp_path / "out.npz", [1e-11] * 4).tolist() == [0, 1, 2, 3] * 2 + [0]


def test_two_hosts_each_get_the_whole_result_and_refuse_different_batches(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    hosts = [launch(tmp_path / f"{rank}.npz", address, rank) for rank in (0, 1)]
    for rank, printed in enumerate(list(map(finish, hosts))):
        assert set(assert_as_here(tmp_path / f"{rank}.npz", [1e-11] * 4)) == {0, 1}
        assert "different batches" in printed


def test_single_precision(tmp_path):
    finish(launch(tmp_path / "out.npz", JAX_ENABLE_X64="0"))
    assert_as_here(tmp_path / "out.npz", [2e-5, 1e-4, 2e-5, 1e-4])


@pytest.mark.parametrize(
    "call",
    [
        lambda: jp.gp.search(range(9), range(9)),
        lambda: jp.polaron.ground_state(jp.Polaron(3.0, 0.5)),
        lambda: jp.dft.ground_state(jp.Spinless(50, 25), np.zeros(50), method="poles"),
    ],
)
def test_what_needs_double_precision_says_so(call):
    with jax.enable_x64(False), pytest.raises(ValueError, match="needs double precision"):
        call()
