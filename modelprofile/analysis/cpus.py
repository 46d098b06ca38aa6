"""Spreads work over the CPUs that this process may use."""

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cpus(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The core count, lowered to the container's CPU limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        if (cgroup / names[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota.isdigit():
                return max(1, min(cores, math.floor(int(quota) / int(period))))
    return cores


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item], processes: int) -> list[Result]:
    if min(processes, len(items)) <= 1:
        return [function(item) for item in items]
    from concurrent.futures import ProcessPoolExecutor

    if len(items) > processes:
        with ProcessPoolExecutor(processes) as pool:
            return list(pool.map(function, items, chunksize=1 + len(items) // (32 * processes)))
    # Doing one item here saves a process, and sending that result back.
    with ProcessPoolExecutor(len(items) - 1) as pool:
        others = pool.map(function, items[1:])
        return [function(items[0]), *others]
