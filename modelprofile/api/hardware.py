"""What the hardware reported while the workload ran; part of report.json. What it did not report is absent."""

from typing import Literal

from .base import Record


class ProcessUse(Record):
    """One process's use of a GPU. The shares are means of NVML's samples, in percent."""

    pid: int
    owner: Literal["Ours", "Other", "Unknown"]
    """In a container, older drivers give only the host's PIDs, so a process cannot be told to be ours."""
    memory_mi_b: float | None = None
    sm_percent: float | None = None
    memory_percent: float | None = None
    encoder_percent: float | None = None
    decoder_percent: float | None = None


class GpuSample(Record):
    time: float
    """Seconds since 1970."""
    phase: Literal["Other", "Benchmark", "Traced"] = "Other"
    step: int | None = None
    """The call of the benchmark, or the traced step, that was running."""
    utilisation_percent: float | None = None
    memory_mi_b: float | None = None
    power_watts: float | None = None
    energy_joules: float | None = None
    """Since the driver was loaded."""
    sm_clock_mhz: float | None = None
    memory_clock_mhz: float | None = None
    throttle_reasons: list[str] | None = None
    processes: list[ProcessUse] = []


class Gpu(Record):
    """The means are over the benchmark."""

    node: int
    index: int
    name: str | None = None
    max_sm_clock_mhz: float | None = None
    power_limit_watts: float | None = None
    default_power_limit_watts: float | None = None
    utilisation_percent: float | None = None
    power_watts: float | None = None
    energy_joules: float | None = None
    sm_clock_mhz: float | None = None
    peak_memory_mi_b: float | None = None
    throttled_share: float | None = None
    """Of the samples. Running into the GPU's rated power is not counted."""
    throttle_reasons: list[str] = []
    processes: list[ProcessUse] = []
    samples: list[GpuSample] = []
    """Thinned out; gpu-samples.csv has all."""


class CpuThrottling(Record):
    """Over the benchmark, on the node where it was worst."""

    throttled_share: float
    """Of the scheduler's periods, those in which the container ran into its CPU limit."""
    stalled_share: float
    """Of the time, what a thread lost to that."""


class CpuWait(Record):
    """Over the benchmark, in the process where it was worst."""

    share: float
    """Of the time, that in which one of its threads was ready to run and had no core."""
    cores: int
    threads: int
    load_average: float


class Hardware(Record):
    gpus: list[Gpu] = []
    cpu: CpuThrottling | None = None
    cpu_wait: CpuWait | None = None
