"""Findings about the DataLoader."""

from ...api.report import Finding, LoaderStarts, Report
from ..wording import counted, duration
from .case import WORTH_FIXING, Case

_WORTH_PERSISTING = WORTH_FIXING / 2
WORKERS_FIX = "Raise the DataLoader's num_workers, with CPUs to match, or make each sample cheaper to load."
_RESTART_FIX = "Keep the workers between epochs: DataLoader(..., persistent_workers=True)."


def input_bound(case: Case) -> Finding | None:
    waited = case.worker.breakdown.data_loader_us - case.symptoms.restarts.loader_us
    if case.share(waited) < WORTH_FIXING or (case.report.watch and case.report.watch.loader):
        return None
    has_workers = case.symptoms.loader_has_workers
    how, fix = _how_it_loads(has_workers, on_gpu=case.worker.gpu_busy_us is not None)
    where = "" if has_workers else case.where(case.symptoms.loader_culprit)
    evidence = f"Waiting for the DataLoader takes {case.per_step(waited)}; {how}.{where}"
    return case.finding("InputBound", waited, evidence, fix)


def untraced_input_bound(report: Report) -> Finding | None:
    """Workers fill their queue while a profiler starts, so the traced steps may not wait at all."""
    if not report.watch or not (loader := report.watch.loader) or not (steps := report.watch.steps):
        return None
    # While the host waits, a GPU may still be working.
    busy_ms = max((gpu.busy_us / (len(it.steps) or 1) / 1000 for it in report.workers for gpu in it.devices), default=0)
    waited_ms = min(loader.wait_ms, steps.mean_step_ms - busy_ms) - _restart_share(report) * steps.mean_step_ms
    if (share := waited_ms / steps.mean_step_ms) < WORTH_FIXING:
        return None
    how, fix = _how_it_loads(loader.has_workers, on_gpu=bool(report.environment and report.environment.gpus))
    waited, step = duration(1000 * waited_ms), duration(1000 * steps.mean_step_ms)
    evidence = f"Waiting for the DataLoader takes {waited} of a {step} step; {how}."
    if (spots := report.watch.spots_of(loader.rank)) and spots.loading and spots.loading.share >= 2 * WORTH_FIXING:
        evidence += f" {spots.loading.share:.0%} of the time that making a batch takes is in {spots.loading.place}."
    return Finding(
        id="InputBound", step_share=share, confidence="High", evidence=evidence, fix=fix, ranks=[loader.rank]
    )


def _how_it_loads(has_workers: bool, on_gpu: bool) -> tuple[str, str]:
    """And the fix."""
    if has_workers:
        return "its workers do not keep up", WORKERS_FIX
    return "it loads in the main process", (
        "Make each sample cheaper to load, or load in parallel, with a CPU for each worker: "
        f"DataLoader(..., num_workers=4, persistent_workers=True{', pin_memory=True' if on_gpu else ''})."
    )


def _restart_share(report: Report) -> float:
    """Of the untraced time, as far as it was seen."""
    if not report.benchmark or not (starts := _loader_starts(report)):
        return 0.0
    return min(1, starts.repeats * starts.stall_ms / (report.benchmark.calls * report.benchmark.latency_ms.mean))


def loader_restart(case: Case) -> Finding | None:
    restarts = case.symptoms.restarts
    stalled = restarts.loader_us + restarts.host_us
    # The untraced steps are many more, so their word counts where there is one.
    if _loader_starts(case.report) or not restarts.repeated or case.share(stalled) < _WORTH_PERSISTING:
        return None
    seen = f"seen {counted(restarts.count, 'time')} in {case.step_count} traced steps"
    return case.finding("LoaderRestart", stalled, _restart_evidence(stalled / restarts.count, seen), _RESTART_FIX)


def untraced_loader_restart(report: Report) -> Finding | None:
    if not report.benchmark or not (starts := _loader_starts(report)):
        return None
    steps, step_ms = report.benchmark.calls, report.benchmark.latency_ms.mean
    if starts.repeats:
        share = _restart_share(report)
        seen = f"seen {counted(starts.repeats, 'time')} in {steps} untraced steps"
    elif starts.batches_per_epoch:
        share = starts.stall_ms / (starts.stall_ms + starts.batches_per_epoch * step_ms)
        seen = f"seen in the first epoch, which has {starts.batches_per_epoch} batches"
    else:
        return None
    return (
        Finding(
            id="LoaderRestart",
            step_share=min(share, 1),
            confidence="High" if starts.repeats else "Medium",
            evidence=_restart_evidence(starts.stall_ms * 1000, seen),
            fix=_RESTART_FIX,
        )
        if share >= _WORTH_PERSISTING
        else None
    )


def _loader_starts(report: Report) -> LoaderStarts | None:
    return report.benchmark.loader_starts if report.benchmark else None


def _restart_evidence(stall_us: float, seen: str) -> str:
    stall = duration(stall_us)
    return f"The DataLoader starts new workers for each epoch, which stalls its first batch for {stall}; {seen}."
