"""From trace files to a report."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from ..api.report import Report
from .collectives import find_transfer_times, tabulate_collectives
from .cpus import in_parallel, usable_cpus
from .discovery import group_by_process, name_files, natural_order
from .examining import Examiner, Export, Outcome
from .findings import diagnose
from .findings.notes import PEAKS_TOO_LOW, left_out
from .jobs import choose_ranks_to_show, find_bystanders, sort_into_jobs
from .roofline.choice import KnownPeaks
from .tracks import limit_events
from .worker import Examined

MOST_RANKS_IN_DETAIL = 16


def analyze(files: Iterable[Path], report: Report, export: Export | None = None) -> None:
    """Add workers and findings to a report that holds what else is known of the run."""
    with tempfile.TemporaryDirectory(prefix="modelprofile-") as scratch:
        examiner = Examiner(export, KnownPeaks.of(report), report.untraced_step_us, Path(scratch))
        examiner = replace(examiner, begins_mid_step=bool(report.traced_only))
        outcome = _examine_all(examiner, files)
        # A run of ours traces only workers, so there an empty trace is a failure.
        if outcome.empty and (report.environment or not outcome.examined):
            raise outcome.empty[0]
        bystanders = [] if report.environment else find_bystanders(outcome.examined, bool(report.traced_only))
        examined = _ranked([each for each in outcome.examined if not any(each is other for other in bystanders)])
        _keep_known_damage(examined, report)
        jobs = sort_into_jobs(examined)
        report.workers = [each.worker for each in examined]
        report.findings, notes = diagnose(jobs, report)
        copies = [path for path in outcome.copies if path not in outcome.split_files]
        notes += left_out([each.worker.name for each in bystanders], copies, len(outcome.empty))
        report.notes = list(dict.fromkeys([*(note for note in report.notes if note != PEAKS_TOO_LOW), *notes]))
        if not all(each.has_tables for each in examined):
            _restore_tables(replace(examiner, split_into=None), examined, report)
    for job in jobs:
        transfers = find_transfer_times([each.collectives for each in job])
        for each in job:
            each.worker.collectives = tabulate_collectives(each.collectives, transfers) if each.has_tables else []
    report.workers = [each.worker for each in examined]
    limit_events(report.workers)
    if report.traced_only:
        return
    steps = [step.elapsed_us / 1000 for worker in report.workers for step in worker.steps]
    if report.benchmark and report.benchmark.concurrency == 1 and report.benchmark.latency_ms.p50 and steps:
        report.benchmark.profiler_overhead = median(steps) / report.benchmark.latency_ms.p50 - 1


def _examine_all(examiner: Examiner, files: Iterable[Path]) -> Outcome:
    """Merged files are split in a first round, and their ranks examined in a second, unless they were given too."""
    outcome, names = Outcome(), name_files(files)
    for _ in range(2):
        groups = [{file: names[file] for file in group} for group in group_by_process(names)]
        examiner = replace(examiner, in_detail=len(groups) <= MOST_RANKS_IN_DETAIL)
        for part in _examine_groups(examiner, groups):
            outcome.add(part)
        names = name_files(outcome.split_files, taken=names.values())
        examiner = replace(examiner, split_into=None, known=frozenset(outcome.recordings))
    return outcome


def _examine_groups(examiner: Examiner, groups: Sequence[dict[Path, str]]) -> list[Outcome]:
    cpus = usable_cpus()
    return in_parallel(replace(examiner, cpus=max(1, cpus // max(1, len(groups)))), groups, cpus)


def _ranked(examined: list[Examined]) -> list[Examined]:
    """Traces that give no rank are numbered after those that do."""
    first = max((each.symptoms.rank for each in examined if each.symptoms.rank is not None), default=-1) + 1
    unranked = [each.worker for each in examined if each.symptoms.rank is None]
    for rank, worker in enumerate(sorted(unranked, key=lambda worker: natural_order(worker.name)), first):
        worker.rank = rank
    return sorted(examined, key=lambda each: each.worker.rank)


def _keep_known_damage(examined: list[Examined], report: Report) -> None:
    """A results folder holds its traces as repaired, so only its report still knows of the damage."""
    stored = {worker.name: worker for worker in report.workers if worker.cut_short or worker.lost_events}
    for each in examined:
        each.worker = stored.get(each.worker.name, each.worker)


def _restore_tables(examiner: Examiner, examined: list[Examined], report: Report) -> None:
    """Keeping every rank's tables would take more memory than reading the few that are shown again takes time."""
    suspects = [(finding.ranks[0], finding.id) for finding in report.findings if 0 < len(finding.ranks) <= 2]
    reasons = choose_ranks_to_show(report.workers, suspects)
    shown = [each for each in examined if each.worker.name in reasons]
    groups = [dict.fromkeys(each.files, each.worker.name) for each in shown]
    for each, outcome in zip(shown, _examine_groups(examiner, groups), strict=True):
        each.take_tables(outcome.examined[0])
        each.worker.shown_as = reasons[each.worker.name]
