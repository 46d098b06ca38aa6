"""Samples the GPUs and the CPU limit. It runs in the supervisor, so it never holds the workload's interpreter."""

import contextlib
import threading
import time
from dataclasses import replace
from pathlib import Path

from .contract import CpuCounters, GpuSample, HardwareSamples
from .gpus import GpuReader

_GPU_PAUSE_SECONDS, _CPU_PAUSE_SECONDS = 0.2, 0.5
_MOST_SAMPLES = 10_000
_CPU_STATISTICS = (Path("/sys/fs/cgroup/cpu.stat"), Path("/sys/fs/cgroup/cpu/cpu.stat"))


class Sampler(threading.Thread):
    def __init__(self, gpus: list[GpuReader]) -> None:
        super().__init__(daemon=True)
        self._gpus, self._stopping = gpus, threading.Event()
        self._rows: list[tuple[CpuCounters | None, list[GpuSample]]] = []

    def run(self) -> None:
        pause = _GPU_PAUSE_SECONDS if self._gpus else _CPU_PAUSE_SECONDS
        while True:
            self._rows.append((_cpu_throttling(), [gpu.sample() for gpu in self._gpus]))
            if len(self._rows) > _MOST_SAMPLES:
                self._rows, pause = self._rows[::2], 2 * pause
            if self._stopping.wait(pause):
                return

    def finish(self) -> HardwareSamples:
        self._stopping.set()
        self.join(5)
        rows = list(self._rows)
        gpus = [replace(gpu.description, samples=[row[1][at] for row in rows]) for at, gpu in enumerate(self._gpus)]
        return HardwareSamples(gpus, [row[0] for row in rows if row[0]])


def _cpu_throttling() -> CpuCounters | None:
    for path in _CPU_STATISTICS:
        with contextlib.suppress(OSError, KeyError):
            counts = {name: int(count) for name, count in map(str.split, path.read_text().splitlines())}
            seconds = counts["throttled_usec"] / 1e6 if "throttled_usec" in counts else counts["throttled_time"] / 1e9
            return CpuCounters(time.time(), counts["nr_periods"], counts["nr_throttled"], seconds)
    return None
