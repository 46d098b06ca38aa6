"""Findings from what the hardware reported during the benchmark."""

from ...api.report import Finding, Report
from ..wording import counted
from .case import WORTH_FIXING


def cpu_throttled(report: Report) -> Finding | None:
    cpu = report.hardware.cpu if report.hardware else None
    if not cpu or cpu.throttled_share < 2 * WORTH_FIXING or cpu.stalled_share < WORTH_FIXING / 2:
        return None
    return Finding(
        id="CpuThrottled",
        step_share=cpu.stalled_share,
        confidence="Medium",
        evidence=f"The container ran into its CPU limit in {cpu.throttled_share:.0%} of the scheduler's periods, "
        f"which stalled its threads for about {cpu.stalled_share:.0%} of the time.",
        fix="Raise or remove pod.resources.limits.cpu, or use fewer threads and DataLoader workers.",
    )


def cpu_starved(report: Report) -> Finding | None:
    wait = report.hardware.cpu_wait if report.hardware else None
    if not wait or wait.share < 2 * WORTH_FIXING or cpu_throttled(report):
        return None
    return Finding(
        id="CpuStarved",
        step_share=wait.share,
        confidence="High",
        evidence=f"The workload was ready to run but had no core for {wait.share:.0%} of the time, so these timings "
        f"are not the model's alone. It may use {counted(wait.cores, 'core')}, torch has "
        f"{counted(wait.threads, 'thread')} in each rank, and the machine's load average is {wait.load_average:.1f}.",
        fix="Run it on a quieter machine, or raise pod.resources.requests.cpu. If its own threads, ranks and "
        "DataLoader workers outnumber the cores, use fewer: OMP_NUM_THREADS sets the threads.",
    )


def gpu_throttled(report: Report) -> Finding | None:
    slowed = [
        ((1 - gpu.sm_clock_mhz / gpu.max_sm_clock_mhz) * (gpu.utilisation_percent or 0) / 100, gpu)
        for gpu in (report.hardware.gpus if report.hardware else ())
        if gpu.sm_clock_mhz and gpu.max_sm_clock_mhz and (gpu.throttled_share or 0) >= 0.5
    ]
    share, gpu = max(slowed, key=lambda pair: pair[0], default=(0, None))
    if not gpu or share < WORTH_FIXING:
        return None
    limit = ""
    if "PowerCap" in gpu.throttle_reasons and gpu.power_limit_watts and gpu.default_power_limit_watts:
        limit = f" Its power limit is set to {gpu.power_limit_watts:.0f} W, of {gpu.default_power_limit_watts:.0f} W."
    return Finding(
        id="GpuThrottled",
        step_share=share,
        confidence="Medium",
        evidence=f"GPU {gpu.index} on node {gpu.node} ran at {gpu.sm_clock_mhz:.0f} of {gpu.max_sm_clock_mhz:.0f} MHz, "
        f"held back by {' and '.join(gpu.throttle_reasons)} in {gpu.throttled_share:.0%} of samples.{limit}",
        fix="Ask the node's owner to check its cooling and power limit (nvidia-smi -q -d PERFORMANCE), or use "
        "another node.",
    )


def gpu_shared(report: Report) -> Finding | None:
    shared = [
        (sum(process.sm_percent or 0 for process in others), len(others), gpu)
        for gpu in (report.hardware.gpus if report.hardware else ())
        if (others := [process for process in gpu.processes if process.owner == "Other"])
    ]
    percent, count, gpu = max(shared, key=lambda found: found[0], default=(0, 0, None))
    if not gpu or percent < 100 * WORTH_FIXING / 2:
        return None
    return Finding(
        id="GpuShared",
        step_share=min(percent / 100, 1),
        confidence="Medium",
        evidence=f"{counted(count, 'process')} of someone else kept GPU {gpu.index} on node {gpu.node} busy "
        f"{percent:.0f}% of the time, so these timings are not the model's alone.",
        fix="Profile on a GPU of your own: not a time-sliced one, and with nothing else running on it.",
    )
