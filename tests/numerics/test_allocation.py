import os
from types import SimpleNamespace

import pytest

import jaxphase as jp
from jaxphase.numerics import allocation, device

GIB = 2**30


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes one of 64 cores and 256 GiB with given limits, and returns (cores, GiB) for a task."""

    def share(membership="", files=(), **variables):
        (tmp_path / "cgroup").write_text(membership)
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", variables)
            patch.setattr(os, "cpu_count", lambda: 64)
            patch.setattr(allocation.psutil, "virtual_memory", lambda: SimpleNamespace(total=2**38))
            patch.setattr(allocation, "_MEMBERSHIP", tmp_path / "cgroup")
            patch.setattr(allocation, "_CGROUPS", tmp_path)
            cores, memory = allocation._share_of_cores, allocation.host_memory
            return cores.__wrapped__(), memory.__wrapped__() / GIB

    return share


def test_the_tightest_group_above_a_process_limits_it(machine):
    files = {
        "job/memory.max": 8 * GIB,
        "job/step/memory.max": "max",
        "job/cpu.max": "max 100000",
        "job/step/cpu.max": "250000 100000",
    }
    assert machine("0::/job/step\n", files) == (3, 8)


def test_a_container_that_sees_only_the_top_of_version_1(machine):
    files = {
        "memory/memory.limit_in_bytes": 4 * GIB,
        "cpu/cpu.cfs_quota_us": 200_000,
        "cpu/cpu.cfs_period_us": 100_000,
    }
    assert machine("4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n", files) == (2, 4)
    assert machine("2:cpu:/\n", files | {"cpu/cpu.cfs_quota_us": -1}) == (64, 256)


def test_tasks_on_one_node_share_it(machine):
    assert machine(OMPI_COMM_WORLD_LOCAL_SIZE="8") == (8, 32)
    job = {"SLURM_CPUS_ON_NODE": "16", "SLURM_MEM_PER_CPU": "2048"}
    assert machine(SLURM_STEP_TASKS_PER_NODE="4(x12),3", **job) == (4, 8)


def test_an_accelerator_may_report_no_memory():
    class Silent:
        client = "cpu"

        def memory_stats(self):
            return None

    assert 0 < device._memory(Silent()) <= allocation.host_memory()


def test_the_user_can_set_the_limit(monkeypatch):
    monkeypatch.setenv("JAXPHASE_MEMORY_GIB", "0.1")
    with pytest.raises(ValueError, match=r"limit is 0\.1 GiB.*JAXPHASE_MEMORY_GIB"):
        jp.exact.ground_state(jp.Spinless(22, 11), 0.0)
    monkeypatch.setenv("JAXPHASE_MEMORY_GIB", "plenty")
    with pytest.raises(ValueError, match="must be a positive number"):
        jp.exact.ground_state(jp.Spinless(4, 2), 0.0)
