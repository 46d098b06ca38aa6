"""Says what is slow, how sure that is, and what to change. Each check is one small function."""

from collections.abc import Callable

from ...api.report import Finding, Report
from ..worker import Examined
from . import gpu, hardware, host, loader, ranks, trace
from .case import Case

_PER_RANK: tuple[Callable[[Case], Finding | None], ...] = (
    loader.input_bound,
    loader.loader_restart,
    host.launch_bound,
    host.host_bound,
    host.host_sync,
    gpu.slow_transfer,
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
    loader.untraced_loader_restart,
    hardware.cpu_throttled,
    hardware.gpu_throttled,
    hardware.gpu_shared,
)


def diagnose(workers: list[Examined], report: Report) -> list[Finding]:
    """Findings, the costliest first; those of low confidence come after the others."""
    cases = [Case(each.worker, each.symptoms, report) for each in workers]
    findings = [finding for check in _ACROSS_RANKS if cases and (finding := check(cases))]
    findings += filter(None, (untraced(report) for untraced in _WITHOUT_TRACES))
    for check in _PER_RANK:
        if found := [(case.worker.rank, finding) for case in cases if (finding := check(case))]:
            rank, worst = max(found, key=lambda pair: pair[1].step_share or 0)
            worst.ranks = [rank for rank, _ in found]
            if len(cases) > 1:
                worst.evidence = f"On {len(found)} of {len(cases)} ranks, worst on rank {rank}. {worst.evidence}"
            findings.append(worst)
    # A results folder holds its traces as repaired, so only its report still knows of the damage.
    findings += [finding for finding in report.findings if finding.id == "TraceDamaged"]
    return sorted(findings, key=lambda finding: (finding.confidence == "Low", -(finding.step_share or 0)))
