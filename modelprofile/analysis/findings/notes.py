"""Guesses, and what the analysis left out. Unlike findings, they never name the bottleneck."""

from collections import Counter
from pathlib import Path

from ...api.text import shorten
from ..wording import counted
from .case import Case
from .ranks import gpus_in_use

PEAKS_TOO_LOW = "The model did more FLOPs than the peaks allow, so they are too low and no utilisation is given."


def about_traces(jobs: list[list[Case]]) -> list[str]:
    cases = [case for job in jobs for case in job]
    notes = (
        _unknown_events(cases),
        _several_jobs(jobs),
        _peaks_too_low(cases),
        _visible_gpus(cases),
        _traced_stall(cases),
    )
    return list(filter(None, notes))


def left_out(bystanders: list[str], copies: list[Path], empty: int) -> list[str]:
    notes = [
        bystanders and f"Left out, since it does none of the model's work: {_some(bystanders)}. Analyse it alone.",
        copies and f"Left out as a copy of another file's recording: {_some([path.name for path in copies])}.",
        empty and f"Left out: {counted(empty, 'trace')} in which nothing was recorded.",
    ]
    return [note for note in notes if isinstance(note, str)]


def _unknown_events(cases: list[Case]) -> str | None:
    events = sum((case.symptoms.unknown_events for case in cases), Counter[str]())
    if not events:
        return None
    return (
        f"The trace has {counted(events.total(), 'device event')} of a category that is not understood "
        f"({_some(list(events))}). They are in no figure, so the device may have been busier than is shown."
    )


def _several_jobs(jobs: list[list[Case]]) -> str | None:
    if len(jobs) < 2 or jobs[0][0].report.environment:
        return None
    return f"These traces are from {len(jobs)} separate runs; ranks are compared only within their own."


def _peaks_too_low(cases: list[Case]) -> str | None:
    if not any(case.worker.roofline and case.worker.roofline.exceeds_peaks for case in cases):
        return None
    return PEAKS_TOO_LOW


def _visible_gpus(cases: list[Case]) -> str | None:
    if not cases or cases[0].report.environment or not cases[0].worker.devices:
        return None
    used, visible = gpus_in_use(cases), cases[0].symptoms.visible_gpus
    if used >= visible:
        return None
    return f"The traced job uses {used} of the {visible} GPUs that were visible. The others may be other jobs'."


def _traced_stall(cases: list[Case]) -> str | None:
    watched = cases[0].report.watched_steps if cases else None
    if not watched or not watched.is_stall_traced:
        return None
    return "A stall fell into the traced steps, so the tables of operators include its work."


def _some(names: list[str]) -> str:
    return ", ".join(shorten(name, 80) for name in names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
