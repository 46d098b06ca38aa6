"""Says what is slow, how sure that is, and what to change. Each check is one small function."""

from collections.abc import Callable

from ...api.report import Finding, Report
from ..worker import Examined
from . import efficiency, gpu, hardware, host, loader, notes, ranks, run, trace
from .case import Case

_Check = Callable[[Case], Finding | None]
# Where events are missing, busy time looks idle, so these would be false.
_OF_IDLE_TIME: tuple[_Check, ...] = (host.launch_bound, host.host_bound, host.host_sync, gpu.slow_transfer)
_PER_RANK: tuple[_Check, ...] = (
    loader.input_bound,
    loader.loader_restart,
    *_OF_IDLE_TIME,
    efficiency.unfused_operators,
    efficiency.unfused_attention,
    efficiency.slow_operator,
    gpu.tensor_cores_unused,
    gpu.memory_pressure,
    trace.kernels_missing,
    trace.trace_damaged,
)
_ACROSS_RANKS: tuple[Callable[[list[Case]], Finding | None], ...] = (
    ranks.straggler,
    ranks.exposed_communication,
    ranks.idle_gpus,
)
_WITHOUT_TRACES: tuple[Callable[[Report], Finding | None], ...] = (
    loader.untraced_input_bound,
    loader.untraced_loader_restart,
    run.periodic_stall,
    run.recompiling,
    run.memory_growth,
    run.padding_waste,
    hardware.cpu_throttled,
    hardware.cpu_starved,
    hardware.gpu_throttled,
    hardware.gpu_shared,
)


def diagnose(jobs: list[list[Examined]], report: Report) -> tuple[list[Finding], list[str]]:
    """Findings and notes. Doubt about the data comes first, then the largest saving, and low confidence last."""
    by_job = [[Case(each.worker, each.symptoms, report) for each in job] for job in jobs]
    cases = [case for job in by_job for case in job]
    findings = list(filter(None, (_worst_rank(check, cases) for check in _PER_RANK)))
    for across in _ACROSS_RANKS:
        # A rank that lost its kernels would look like the one that never waits.
        whole = ([case for case in job if case.worker.is_complete] or job[:1] for job in by_job)
        findings += sorted(filter(None, map(across, whole)), key=lambda finding: -(finding.step_share or 0))[:1]
    if steps := report.watched_steps:  # A usual step is only a part of the whole time.
        for finding in findings:
            finding.step_share = finding.step_share and finding.step_share * steps.usual_step_ms / steps.mean_step_ms
    findings += filter(None, (untraced(report) for untraced in _WITHOUT_TRACES))
    # A results folder holds its traces as repaired, so only its report still knows of the damage.
    findings += [finding for finding in report.findings if finding.id == "TraceDamaged"]
    in_doubt = not all(case.worker.is_complete for case in cases)

    def order(finding: Finding) -> tuple[int, float]:
        if finding.id == "MemoryGrowth":  # It costs no time until it ends the job.
            return 1, 0
        if finding.step_share is None:
            return 0 if in_doubt else 3, 0
        return 3 if finding.confidence == "Low" else 2, -finding.step_share

    return sorted(findings, key=order), notes.about_traces(by_job)


def _worst_rank(check: _Check, cases: list[Case]) -> Finding | None:
    judged = (case for case in cases if case.worker.is_complete or check not in _OF_IDLE_TIME)
    found = [(case.worker.rank, finding) for case in judged if (finding := check(case))]
    if not found:
        return None
    rank, worst = max(found, key=lambda pair: pair[1].step_share or 0)
    worst.ranks = sorted({rank for rank, _ in found})
    if len(cases) > 1:
        worst.evidence = f"On {len(found):,} of {len(cases):,} ranks, worst on rank {rank}. {worst.evidence}"
    return worst
