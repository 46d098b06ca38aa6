"""Samples the GPUs and the CPU limit. It runs in the supervisor, so it never holds the workload's interpreter."""

import contextlib
import ctypes
import importlib
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .launch import GKE_DRIVER
from .scratch import Json

NVML_MODULE = "modelprofile_nvml"
"""The name under which prepare puts nvidia-ml-py, which is pure Python, beside this package."""
_PAUSE_SECONDS = 0.2
_MOST_SAMPLES = 10_000
_CPU_STATISTICS = (Path("/sys/fs/cgroup/cpu.stat"), Path("/sys/fs/cgroup/cpu/cpu.stat"))
# Not idleness or clock settings, which NVML lists among the same reasons.
_THROTTLE_REASONS = {0x04: "PowerCap", 0x08: "Slowdown", 0x20: "Temperature", 0x40: "Temperature", 0x80: "PowerBrake"}
_SM_CLOCK, _MEMORY_CLOCK = 1, 2


class GpuReader:
    def __init__(self, nvml: Any, index: int) -> None:
        self._nvml, self._handle = nvml, nvml.nvmlDeviceGetHandleByIndex(index)
        self.description = {
            "index": index,
            "id": self._ask("UUID", str),
            "name": self._ask("Name", str),
            "maxSmClockMhz": self._ask("MaxClockInfo", float, _SM_CLOCK),
        }
        # A MIG slice shows the whole card's power and clocks, which are not ours.
        self.is_sliced = bool(self._ask("MigMode", lambda modes: modes[0]))
        self._owners = dict.fromkeys(self._memory_by_process(), "Other")
        self._last_seen = int(time.time() * 1e6)

    def sample(self) -> Json:
        return {
            "time": time.time(),
            "utilisationPercent": self._ask("UtilizationRates", lambda rates: rates.gpu),
            "memoryMiB": self._ask("MemoryInfo", lambda memory: memory.used / 2**20),
            "powerWatts": self._ask("PowerUsage", lambda milliwatts: milliwatts / 1000),
            "energyJoules": self._ask("TotalEnergyConsumption", lambda millijoules: millijoules / 1000),
            "smClockMhz": self._ask("ClockInfo", float, _SM_CLOCK),
            "memoryClockMhz": self._ask("ClockInfo", float, _MEMORY_CLOCK),
            "throttleReasons": self._ask("CurrentClocksThrottleReasons", _name_reasons),
            "processes": self._processes(),
        }

    def _processes(self) -> list[Json]:
        uses: dict[int, Json] = {pid: {"memoryMiB": memory} for pid, memory in self._memory_by_process().items()}
        for use in self._ask("ProcessUtilization", list, self._last_seen) or ():
            self._last_seen = max(self._last_seen, use.timeStamp)
            shares = {"sm": use.smUtil, "memory": use.memUtil, "encoder": use.encUtil, "decoder": use.decUtil}
            if use.pid:
                uses.setdefault(use.pid, {}).update({f"{name}Percent": share for name, share in shares.items()})
        for pid in uses:
            descends = None if pid in self._owners else _descends_from_us(pid)
            # Someone else's only if PIDs mean the same to NVML and to us, which finding ours proves.
            if descends or (descends is False and "Ours" in self._owners.values()):
                self._owners[pid] = "Ours" if descends else "Other"
        return [{"pid": pid, "owner": self._owners.get(pid, "Unknown"), **use} for pid, use in uses.items()]

    def _memory_by_process(self) -> dict[int, float | None]:
        running = self._ask("ComputeRunningProcesses", list) or ()
        return {each.pid: None if each.usedGpuMemory is None else each.usedGpuMemory / 2**20 for each in running}

    def _ask(self, what: str, convert: Callable[[Any], Any], *arguments: int) -> Any:
        """None where the GPU, the driver or our rights do not give it, or there is no new sample."""
        try:
            return convert(getattr(self._nvml, f"nvmlDeviceGet{what}")(self._handle, *arguments))
        except self._nvml.NVMLError:
            return None


def open_gpus(nvml: Any = None) -> list[GpuReader]:
    with contextlib.suppress(OSError):
        ctypes.CDLL(str(GKE_DRIVER / "libnvidia-ml.so.1"))  # Once loaded, it is found by its bare name.
    nvml = nvml or importlib.import_module(NVML_MODULE)
    readers = []
    with contextlib.suppress(nvml.NVMLError):
        nvml.nvmlInit()
        for index in range(nvml.nvmlDeviceGetCount()):
            with contextlib.suppress(nvml.NVMLError):  # The count includes GPUs that we may not open.
                readers.append(GpuReader(nvml, index))
    return [reader for reader in readers if not reader.is_sliced]


class Sampler(threading.Thread):
    """Make it before the workload starts: whatever is on a GPU by then belongs to someone else."""

    def __init__(self, gpus: list[GpuReader]) -> None:
        super().__init__(daemon=True)
        self._gpus, self._stopping = gpus, threading.Event()
        self._rows: list[tuple[Json | None, list[Json]]] = []

    def run(self) -> None:
        pause = _PAUSE_SECONDS
        while True:
            self._rows.append((_cpu_throttling(), [gpu.sample() for gpu in self._gpus]))
            if len(self._rows) > _MOST_SAMPLES:
                self._rows, pause = self._rows[::2], 2 * pause
            if self._stopping.wait(pause):
                return

    def finish(self) -> Json:
        self._stopping.set()
        self.join(5)
        rows = list(self._rows)
        gpus = [{**gpu.description, "samples": [row[1][at] for row in rows]} for at, gpu in enumerate(self._gpus)]
        return {"gpus": gpus, "cpu": [row[0] for row in rows if row[0]]}


def _name_reasons(bits: int) -> list[str]:
    return sorted({name for bit, name in _THROTTLE_REASONS.items() if bits & bit})


def _descends_from_us(pid: int) -> bool | None:
    """None when no such process can be seen from here."""
    try:
        while pid > 1 and pid != os.getpid():
            pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    except OSError:
        return None
    return pid == os.getpid()


def _cpu_throttling() -> Json | None:
    for path in _CPU_STATISTICS:
        with contextlib.suppress(OSError, KeyError):
            counts = {name: int(count) for name, count in map(str.split, path.read_text().splitlines())}
            seconds = counts["throttled_usec"] / 1e6 if "throttled_usec" in counts else counts["throttled_time"] / 1e9
            return {
                "time": time.time(),
                "periods": counts["nr_periods"],
                "throttled": counts["nr_throttled"],
                "seconds": seconds,
            }
    return None
