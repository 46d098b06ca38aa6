"""How long this process's threads were ready to run and had no core."""

import contextlib
import os
import time
from pathlib import Path

import torch

from .contract import CpuWait


class CpuWaitClock:
    """Counts from when it is made."""

    def __init__(self) -> None:
        self._began, self._before = time.monotonic(), _waited_seconds()

    def read(self) -> CpuWait | None:
        """Of the thread that waited longest, since the others then wait for it. None where Linux does not tell."""
        waited = [seconds - self._before.get(thread, 0) for thread, seconds in _waited_seconds().items()]
        if not waited:
            return None
        share = max(0.0, min(1.0, max(waited) / (time.monotonic() - self._began)))
        return CpuWait(share, len(os.sched_getaffinity(0)), torch.get_num_threads(), os.getloadavg()[0])


def _waited_seconds() -> dict[str, float]:
    waited = {}
    with contextlib.suppress(OSError):
        for thread in Path("/proc/self/task").iterdir():
            with contextlib.suppress(OSError, IndexError):
                waited[thread.name] = int((thread / "schedstat").read_text().split()[1]) / 1e9
    return waited
