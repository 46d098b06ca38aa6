"""Findings about arithmetic that waits for the host."""

from ...api.report import Finding
from ..culprits import Culprit
from ..wording import counted, duration
from .case import WORTH_FIXING, Case


def launch_bound(case: Case) -> Finding | None:
    idle = case.untraced(case.symptoms.starved_us)
    kernels = case.symptoms.kernel_calls
    if not kernels or case.share(idle) < 2 * WORTH_FIXING:
        return None
    typical = duration(case.symptoms.kernel_us / kernels)
    return case.finding(
        "LaunchBound",
        idle,
        f"The GPU waits for the next launch for {case.per_step(idle)}: its {kernels // case.step_count} kernels "
        f"take only {typical} each.",
        'Launch less often: use CUDA graphs, as torch.compile(model, mode="reduce-overhead") does, or a larger batch.',
        by_tracing=True,
    )


def host_bound(case: Case) -> Finding | None:
    idle = case.untraced(case.worker.breakdown.host_work_us - case.symptoms.restarts.host_us)
    if case.share(idle) < 2 * WORTH_FIXING:
        return None
    where = case.where(case.symptoms.host_culprit or _sampled_culprit(case, case.share(idle)))
    if case.worker.gpu_busy_us is not None:
        evidence = (
            f"The GPU is idle for {case.per_step(idle)} while the host does other work for long stretches.{where}"
        )
        fix = "Move that work to DataLoader workers or to the GPU, or do it less often."
    elif case.symptoms.long_host_us > idle / 2:
        evidence = f"Code outside torch's operators takes {case.per_step(idle)}, in long stretches.{where}"
        fix = "Make that code cheaper, run it less often, or move it to DataLoader workers."
    else:
        evidence = f"Python takes {case.per_step(idle)}, in short stretches between operators."
        fix = "Call fewer and larger operators: use a larger batch, or torch.compile."
    return case.finding("HostBound", idle, evidence, fix, by_tracing=True)


def _sampled_culprit(case: Case, host_share: float) -> Culprit | None:
    """A sample cannot tell Python from an operator that it calls directly, so one with too much time is not it."""
    spots = case.report.watch.spots_of(case.worker.rank) if case.report.watch else None
    fitting = (spot for spot in (spots.outside_torch if spots else ()) if 0.2 <= spot.share / host_share <= 1.4)
    return next((Culprit(str(spot.place), min(1, spot.share / host_share)) for spot in fitting), None)


def host_sync(case: Case) -> Finding | None:
    idle = case.untraced(case.worker.breakdown.synchronisation_us or 0)
    if case.share(idle) < WORTH_FIXING:
        return None
    times = counted(case.symptoms.waits / case.step_count, "time")
    return case.finding(
        "HostSync",
        idle,
        f"The host waits for the GPU {times} {'a step' if case.worker.steps else 'in the trace'}, longest in "
        f"{case.symptoms.waiting_operator}; with nothing queued, the GPU then idles for {case.per_step(idle)}.",
        "Keep values on the GPU: avoid .item(), .cpu(), print(tensor) and `if tensor:` in the step, or read them "
        "only every so many steps. Copy inputs with non_blocking=True.",
        by_tracing=True,
    )
