"""Sums up the hardware's samples, and lines them up with steps."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import numpy as np

from modelprofile.api.hardware import CpuThrottling, Gpu, GpuSample, Hardware, ProcessUse
from modelprofile.api.report import Worker

from .node_output import CpuCounters, NodeOutput, SampledGpu

_SAMPLES_IN_REPORT = 300
# NVML's figures describe up to the second before they are read.
_LAG_SECONDS = 1.0
_SHARES = ("sm_percent", "memory_percent", "encoder_percent", "decoder_percent")


def summarise_hardware(nodes: list[NodeOutput]) -> Hardware | None:
    gpus, throttling = [], []
    for output in nodes:
        if not (sampled := output.hardware):
            continue
        marks = next((each.marks for each in output.recordings if each.marks), [])
        # NVML also sees the machine's other GPUs, and numbers them in its own order.
        ours = {each for recording in output.recordings for each in recording.gpu_ids}
        # torch 2.4 does not give its GPUs' ids; in a pod, NVML sees only ours.
        if ours == {""} and any(
            each.environment and each.environment.gpus == len(sampled.gpus) for each in output.recordings
        ):
            ours = {str(gpu.id).removeprefix("GPU-") for gpu in sampled.gpus}
        gpus += [
            _summarise_gpu(gpu, output.node, marks) for gpu in sampled.gpus if str(gpu.id).removeprefix("GPU-") in ours
        ]
        threads = next((each.environment.threads for each in output.recordings if each.environment), 1)
        throttling.append(_summarise_cpu(sampled.cpu, marks, threads))
    cpu = max(filter(None, throttling), key=lambda each: each.stalled_share, default=None)
    waits = (recording.cpu_wait for output in nodes for recording in output.recordings)
    wait = max(filter(None, waits), key=lambda each: each.share, default=None)
    return Hardware(gpus=gpus, cpu=cpu, cpu_wait=wait) if gpus or cpu or wait else None


def mark_traced_steps(gpu: Gpu, workers: Iterable[Worker]) -> None:
    for worker in workers:
        starts = [step.start_us for step in worker.steps]
        for sample in gpu.samples:
            offset = (sample.time - (worker.started_at or 0)) * 1e6
            if 0 <= offset <= worker.traced_us and sample.phase == "Other":
                sample.phase = "Traced"
                sample.step = worker.steps[max(0, bisect_right(starts, offset) - 1)].step if starts else None


def thin_out(gpu: Gpu) -> None:
    kept = gpu.samples[:: math.ceil(len(gpu.samples) / _SAMPLES_IN_REPORT) or 1]
    gpu.samples = [sample.model_copy(update={"processes": []}) for sample in kept]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _summarise_gpu(sampled: SampledGpu, node: int, marks: list[tuple[float, int]]) -> Gpu:
    timed = [sample for sample in sampled.samples if marks and marks[0][0] <= sample.time <= marks[-1][0]]
    times, steps = np.array(marks).reshape(-1, 2).T
    for sample in timed:
        sample.phase, sample.step = "Benchmark", int(np.interp(sample.time, times, steps))
    settled = [sample for sample in timed if sample.time >= marks[0][0] + _LAG_SECONDS]
    counters = [(sample.time, sample.energy_joules) for sample in timed if sample.energy_joules is not None]
    energy = None
    if len(counters) > 1:
        (first, before), (last, after) = counters[0], counters[-1]
        energy = (after - before) / (last - first) * (marks[-1][0] - marks[0][0])
    # Any GPU under full load runs into its rated power; only a limit that someone has lowered holds it back.
    limit, rated = sampled.power_limit_watts, sampled.default_power_limit_watts
    harmless = set() if limit and rated and limit < rated else {"PowerCap"}
    reasons = [set(sample.throttle_reasons) - harmless for sample in timed if sample.throttle_reasons is not None]
    return Gpu(
        node=node,
        index=sampled.index,
        name=sampled.name,
        max_sm_clock_mhz=sampled.max_sm_clock_mhz,
        power_limit_watts=limit,
        default_power_limit_watts=rated,
        utilisation_percent=_mean(sample.utilisation_percent for sample in settled),
        power_watts=_mean(sample.power_watts for sample in settled),
        energy_joules=energy,
        sm_clock_mhz=_mean(sample.sm_clock_mhz for sample in timed),
        peak_memory_mi_b=max(filter(None, (sample.memory_mi_b for sample in sampled.samples)), default=None),
        throttled_share=_mean(map(bool, reasons)),
        throttle_reasons=sorted({reason for each in reasons for reason in each}),
        processes=_summarise_processes(timed),
        samples=sampled.samples,
    )


def _summarise_processes(samples: list[GpuSample]) -> list[ProcessUse]:
    uses: defaultdict[int, list[ProcessUse]] = defaultdict(list)
    for sample in samples:
        for use in sample.processes:
            uses[use.pid].append(use)
    # NVML leaves out a process that was idle, but also gives nothing when asked too soon: only answers count.
    answers = sum(any(use.sm_percent is not None for use in sample.processes) for sample in samples)

    def share(own: list[ProcessUse], field: str) -> float | None:
        known = [value for use in own if (value := getattr(use, field)) is not None]
        return sum(known) / answers if known else None

    processes = [
        ProcessUse(
            pid=pid,
            owner=own[-1].owner,
            memory_mi_b=max(filter(None, (use.memory_mi_b for use in own)), default=None),
            **{field: share(own, field) for field in _SHARES},
        )
        for pid, own in uses.items()
    ]
    return _join_host_pids(processes)


def _join_host_pids(processes: list[ProcessUse]) -> list[ProcessUse]:
    """In a pod ours are listed by the pod's PIDs, and have their shares under the host's.

    Where more are at work than we have, the busiest count as ours, so that a neighbour is never overstated.
    """
    ours = [each for each in processes if each.owner == "Ours" and each.sm_percent is None]
    by_host = [each for each in processes if each.owner == "Unknown" and each.sm_percent is not None]
    if not ours or any(each.owner == "Ours" and each.sm_percent is not None for each in processes):
        return processes
    by_host.sort(key=lambda each: -(each.sm_percent or 0))
    for own, same in zip(ours, by_host, strict=False):
        for field in _SHARES:
            setattr(own, field, getattr(same, field))
    for other in by_host[len(ours) :]:
        other.owner = "Other"
    return [each for each in processes if each not in by_host[: len(ours)]]


def _summarise_cpu(counters: list[CpuCounters], marks: list[tuple[float, int]], threads: int) -> CpuThrottling | None:
    timed = [each for each in counters if marks and marks[0][0] <= each.time <= marks[-1][0]]
    if len(timed) < 2 or timed[-1].periods == timed[0].periods:
        return None
    first, last = timed[0], timed[-1]
    throttled = (last.throttled_periods - first.throttled_periods) / (last.periods - first.periods)
    # The kernel adds up the time of every CPU that it held back.
    stalled = (last.throttled_seconds - first.throttled_seconds) / (last.time - first.time) / max(threads, 1)
    return CpuThrottling(throttled_share=throttled, stalled_share=min(stalled, throttled))
