"""Spreads work over the CPUs that this process may use."""

import math
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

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


def in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], processes: int
) -> list[Result]:
    if min(processes, len(items)) <= 1:
        return [function(item) for item in items]
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Python's default would import numpy again, and run the script of whoever called analyze() a second time.
    context = get_context("fork" if sys.platform == "linux" else None)
    if len(items) > processes:
        with ProcessPoolExecutor(processes, context) as pool:
            return list(pool.map(function, items, chunksize=1 + len(items) // (32 * processes)))
    # Doing one item here saves a process, and sending that result back.
    with ProcessPoolExecutor(len(items) - 1, context) as pool:
        others = pool.map(function, items[1:])
        return [function(items[0]), *others]
