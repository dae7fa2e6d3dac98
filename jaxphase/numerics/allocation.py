"""This process's share of the machine, under a container's or a batch scheduler's limits."""

import functools
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# As srun, Open MPI, and MPICH or Intel MPI tell the tasks that they start.
_TASK_COUNTS = "SLURM_STEP_TASKS_PER_NODE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"


@functools.cache
def host_memory() -> int:
    """In bytes. The tasks on a node share its limit evenly."""
    limits = [
        psutil.virtual_memory().total,
        *(int(limit) for (limit,) in _cgroup_limits("memory", "memory.max")),
        *(int(limit) for (limit,) in _cgroup_limits("memory", "memory.limit_in_bytes")),
        2**20 * _number("SLURM_MEM_PER_NODE"),
        2**20 * _number("SLURM_MEM_PER_CPU") * _number("SLURM_CPUS_ON_NODE"),
    ]
    return min(filter(None, limits)) // _tasks()


def cores() -> int:
    """How many cores this process can keep busy."""
    allowed = len(os.sched_getaffinity(0)) if psutil.LINUX else math.inf
    return int(min(allowed, _share_of_cores()))


@functools.cache
def _share_of_cores() -> int:
    quotas = [
        *_cgroup_limits("cpu", "cpu.max"),
        *_cgroup_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    limits = [os.cpu_count() or 1, _number("SLURM_CPUS_ON_NODE")]
    limits += [math.ceil(int(quota) / int(period)) for quota, period in quotas]
    return max(1, min(filter(None, limits)) // _tasks())


def _tasks() -> int:
    return max(1, *map(_number, _TASK_COUNTS))


def _number(variable: str) -> int:
    """0 if it is unset. Of SLURM's list for all nodes, such as 4(x2),3, the largest entry."""
    return max(map(int, re.findall(r"(?:^|,)(\d+)", os.environ.get(variable, ""))), default=0)


def _cgroup_limits(controller: str, *names: str) -> Iterator[list[str]]:
    """The numbers in those files, for our control group and each above it that sets a limit."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        # Version 2 has one tree, and names no controller. A container may see only the top.
        root, group = _CGROUPS / (controllers and controller), Path(path.lstrip("/"))
        for folder in group, *group.parents:
            with suppress(OSError):
                words = " ".join((root / folder / name).read_text() for name in names).split()
                if words[0] not in ("max", "-1"):
                    yield words
