"""Findings about the DataLoader."""

from ...api.report import Finding
from .case import WORTH_FIXING, Case, duration


def input_bound(case: Case) -> Finding | None:
    waited = case.worker.breakdown.data_loader_us - case.symptoms.restarts.loader_us
    if case.share(waited) < WORTH_FIXING:
        return None
    if case.symptoms.loader_has_workers:
        how = "its workers do not keep up"
        fix = "Raise the DataLoader's num_workers, with CPUs to match, or make each sample cheaper to load."
    else:
        how = "it loads in the main process"
        fix = "Load in parallel: DataLoader(..., num_workers=4, persistent_workers=True, pin_memory=True)."
    return case.finding("InputBound", waited, f"Waiting for the DataLoader takes {case.per_step(waited)}; {how}.", fix)


def loader_restart(case: Case) -> Finding | None:
    restarts = case.symptoms.restarts
    stalled = restarts.loader_us + restarts.host_us
    if not restarts.repeated or case.share(stalled) < WORTH_FIXING / 2:
        return None
    return case.finding(
        "LoaderRestart",
        stalled,
        f"The DataLoader starts new workers for each epoch, which stalls its first batch for "
        f"{duration(stalled / restarts.count)}; seen {restarts.count} time(s) in {case.step_count} steps.",
        "Keep the workers between epochs: DataLoader(..., persistent_workers=True).",
    )
