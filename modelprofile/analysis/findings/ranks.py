"""Findings that need all ranks of one job side by side."""

from statistics import fmean, median

from ...api.report import Finding
from ..wording import duration
from .case import WORTH_FIXING, Case


def straggler(cases: list[Case]) -> Finding | None:
    """A collective ends for all ranks at once, so the rank that arrives last spends the least time in it."""
    steps = set.intersection(*(set(case.symptoms.communication_us) for case in cases))
    if len(cases) < 2 or not steps:
        return None

    def communicating(case: Case) -> float:
        return fmean(case.symptoms.communication_us[step] for step in steps)

    late, *others = sorted(cases, key=communicating)
    waiting = others[len(others) // 2]
    # Waiting that is hidden behind compute costs nothing.
    waited = min((communicating(waiting) - communicating(late)) * waiting.step_count, _exposed_us(waiting))
    if waiting.worker.gpu_busy_us is None and (untraced := waiting.report.untraced_step_us):
        # On a CPU, tracing slows the ranks' own arithmetic, and not all alike.
        waited -= max(0, waiting.worker.elapsed_us - untraced * waiting.step_count)
    if not communicating(late) or waiting.share(waited) < WORTH_FIXING:
        return None
    # Ranks that are about as late as each other take turns at being last.
    margin = (communicating(waiting) - communicating(late)) / 4
    least = {step: min(case.symptoms.communication_us[step] for case in cases) for step in steps}
    times_last = sum(late.symptoms.communication_us[step] <= least[step] + margin for step in steps)
    if times_last < 0.75 * len(steps):
        return None
    rank = late.worker.rank
    finding = waiting.finding(
        "Straggler",
        waited,
        f"The other ranks wait for rank {rank} for {waiting.per_step(waited)}. It spends "
        f"{duration(communicating(late))} in collectives against their "
        f"{duration(median(map(communicating, others)))}, and is last in {times_last} of {len(steps)} steps.",
        f"Find what rank {rank} does that the others do not: logging, checkpoints, larger batches, a slower loader "
        "or a slower node.",
    )
    if late.report.traced_only:  # The number may be only ours.
        finding.evidence += f" Rank {rank} is {late.worker.name}."
    finding.ranks = [rank]
    return finding


def exposed_communication(cases: list[Case]) -> Finding | None:
    # What even the least delayed rank pays is transfer; the rest is waiting for a straggler.
    case = min(cases, key=lambda case: case.share(_exposed_us(case)))
    exposed = _exposed_us(case)
    if case.share(exposed) < WORTH_FIXING:
        return None
    finding = case.finding(
        "ExposedCommunication",
        exposed,
        f"Collectives run with no compute beside them for {case.per_step(exposed)} on rank {case.worker.rank}.",
        "Communicate less often or less: a larger batch, gradient accumulation under no_sync(), or DDP's "
        "bf16_compress_hook. Check that NCCL uses NVLink or RDMA.",
    )
    if len(cases) < (case.symptoms.world_size or 1):
        finding.evidence += " Some ranks' traces are missing, so part of this may be waiting for them."
        finding.confidence = "Low" if finding.confidence == "Low" else "Medium"
    return finding


def gpus_in_use(cases: list[Case]) -> int:
    # A job may be seen only in part, as when rank 0 alone was traced.
    return max(sum(len(case.worker.devices) for case in cases), cases[0].symptoms.world_size or 0)


def idle_gpus(cases: list[Case]) -> Finding | None:
    environment, first, used = cases[0].report.environment, cases[0], gpus_in_use(cases)
    if not environment or not first.worker.devices or used >= environment.gpus:
        return None
    busy = max(device.busy_us for device in first.worker.devices)
    return first.finding(
        "IdleGpus",
        busy * (1 - used / environment.gpus),
        f"{used} of {environment.gpus} GPUs did any work.",
        f"Start a process for each GPU, with torchrun and DistributedDataParallel, or ask for only {used}.",
    )


def _exposed_us(case: Case) -> float:
    return case.worker.breakdown.communication_us
