"""Reads NVIDIA GPUs through NVML."""

import contextlib
import ctypes
import importlib
import os
import time
from collections.abc import Callable
from typing import Any, Literal

from .contract import GpuSample, ProcessUse, SampledGpu
from .launch import GKE_DRIVER
from .processes import descendants, is_running

NVML_MODULE = "modelprofile_nvml"
"""The name under which prepare puts nvidia-ml-py, which is pure Python, beside this package."""
# Not idleness or clock settings, which NVML lists among the same reasons.
_THROTTLE_REASONS = {0x04: "PowerCap", 0x08: "Slowdown", 0x20: "Temperature", 0x40: "Temperature", 0x80: "PowerBrake"}
_SM_CLOCK, _MEMORY_CLOCK = 1, 2


class GpuReader:
    """Make it before the workload starts: whatever is on the GPU by then belongs to someone else."""

    def __init__(self, nvml: Any, index: int) -> None:
        self._nvml, self._handle = nvml, nvml.nvmlDeviceGetHandleByIndex(index)
        self.description = SampledGpu(
            index=index,
            id=self._ask("UUID", str),
            name=self._ask("Name", str),
            max_sm_clock_mhz=self._ask("MaxClockInfo", float, _SM_CLOCK),
            power_limit_watts=self._ask("EnforcedPowerLimit", _from_thousandths),
            default_power_limit_watts=self._ask("PowerManagementDefaultLimit", _from_thousandths),
        )
        # A MIG slice shows the whole card's power and clocks, which are not ours.
        self.is_sliced = bool(self._ask("MigMode", lambda modes: modes[0]))
        self._last_seen = 0
        self._owners: dict[int, Literal["Ours", "Other", "Unknown"]] = {}
        self._owners = dict.fromkeys((use.pid for use in self._processes()), "Other")

    def sample(self) -> GpuSample:
        reasons = self._ask("CurrentClocksEventReasons", _name_reasons)
        if reasons is None:  # Its name in drivers before R535.
            reasons = self._ask("CurrentClocksThrottleReasons", _name_reasons)
        return GpuSample(
            time=time.time(),
            utilisation_percent=self._ask("UtilizationRates", lambda rates: rates.gpu),
            # The first version of this call counts what the driver reserves as used.
            memory_mi_b=self._ask("MemoryInfo", lambda memory: memory.used / 2**20, self._nvml.nvmlMemory_v2),
            power_watts=self._ask("PowerUsage", _from_thousandths),
            energy_joules=self._ask("TotalEnergyConsumption", _from_thousandths),
            sm_clock_mhz=self._ask("ClockInfo", float, _SM_CLOCK),
            memory_clock_mhz=self._ask("ClockInfo", float, _MEMORY_CLOCK),
            throttle_reasons=reasons,
            processes=self._processes(),
        )

    def _processes(self) -> list[ProcessUse]:
        """In a pod, recent drivers list ours by the pod's PIDs and no others, and give all shares by the host's."""
        uses = {}
        for running in self._ask("ComputeRunningProcesses", list) or ():
            memory = None if running.usedGpuMemory is None else running.usedGpuMemory / 2**20
            uses[running.pid] = ProcessUse(running.pid, self._owner_of_running(running.pid), memory)
        for share in self._ask("ProcessUtilization", list, self._last_seen) or ():
            self._last_seen = max(self._last_seen, share.timeStamp)
            if share.pid:
                use = uses.setdefault(share.pid, ProcessUse(share.pid, self._owners.get(share.pid, "Unknown")))
                use.sm_percent, use.memory_percent = share.smUtil, share.memUtil
                use.encoder_percent, use.decoder_percent = share.encUtil, share.decUtil
        return list(uses.values())

    def _owner_of_running(self, pid: int) -> Literal["Ours", "Other", "Unknown"]:
        if pid not in self._owners and is_running(pid):
            if pid in descendants(os.getpid()):
                self._owners[pid] = "Ours"
            elif "Ours" in self._owners.values():  # Which proves that these PIDs mean the same to NVML and to us.
                self._owners[pid] = "Other"
        return self._owners.get(pid, "Unknown")

    def _ask(self, what: str, convert: Callable[[Any], Any], *arguments: int) -> Any:
        """None where the GPU, the driver, the library or our rights do not give it, or there is no new sample."""
        try:
            return convert(getattr(self._nvml, f"nvmlDeviceGet{what}")(self._handle, *arguments))
        except Exception:  # For a call that the driver lacks, the library raises other errors than NVMLError.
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


def _from_thousandths(value: int) -> float:
    return value / 1000


def _name_reasons(bits: int) -> list[str]:
    return sorted({name for bit, name in _THROTTLE_REASONS.items() if bits & bit})
