"""Measures a profile on this machine until its budget can be judged, and publishes the measurement that counts."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from modelprofile.analysis.analyze import analyze
from modelprofile.analysis.errors import TraceError
from modelprofile.api.budget import Judgement
from modelprofile.api.report import AGAINST_FOLDER, PAGE_FILE, REPORT_FILE, Report
from modelprofile.api.run import RunInfo
from modelprofile.api.status import BaselineRun
from modelprofile.report.page import render_page
from modelprofile.storage import Location
from profiler_runner.judging import judge_run
from profiler_runner.publish import publish

from ..output import note
from .against import record_against
from .recording import LocalProfile, PausingRecorder, Recorder, prepare_recorder


@dataclass
class Against:
    file: str
    profile: LocalProfile


@dataclass
class Result:
    report: Report
    folder: Location
    was_interrupted: bool
    is_slower: bool


def measure_and_publish(profile: LocalProfile, output: Location, baseline: BaselineRun | Against | None) -> Result:
    profiles = [profile, baseline.profile] if isinstance(baseline, Against) else [profile]
    is_repeatable = all(each.spec.is_repeatable for each in profiles)
    with ExitStack() as stack:
        ours, theirs = _record(profile, output, baseline, stack, is_repeat=False)
        judgement = _judge(ours)
        if judgement and judgement.may_be_noise and is_repeatable and not ours.was_interrupted:
            note(f"Over budget, so it is measured once more. {judgement.message}")
            for recorder in filter(None, (ours, theirs)):
                recorder.stop()
            ours, theirs = _record(profile, output, baseline, stack, is_repeat=True)
            judgement = _judge(ours)
        other = _traced_report(theirs) if theirs and judgement else None
        ours.wait()
        note("Analysing")
        report, folder = publish(ours.request, [ours.output()], partial(_add_other_report, other) if other else None)
        return Result(report, output / folder, ours.was_interrupted, bool(judgement and judgement.is_slower))


def _record(
    profile: LocalProfile, output: Location, baseline: BaselineRun | Against | None, stack: ExitStack, is_repeat: bool
) -> tuple[Recorder, Recorder | None]:
    if isinstance(baseline, Against):
        return record_against(profile, baseline.profile, baseline.file, output, stack, is_repeat)
    info = RunInfo(baseline=baseline, is_given_baseline=bool(baseline), is_repeat=is_repeat)
    recorder = prepare_recorder(profile, output, stack, info=info)
    recorder.start()
    recorder.wait()
    if recorder.was_interrupted and not recorder.output().has_measurements():
        raise KeyboardInterrupt
    return recorder, None


def _judge(recorder: Recorder) -> Judgement | None:
    if not recorder.request.budget:
        return None
    report = recorder.report()
    return judge_run(report, recorder.request, report.budget.baseline if report.budget else None)


def _traced_report(recorder: Recorder) -> Report:
    report = recorder.report()
    if isinstance(recorder, PausingRecorder):
        recorder.take_turn()
        recorder.stop()
    recorded = recorder.output()
    with suppress(TraceError):  # Its timings are worth keeping all the same.
        analyze(recorded.files(recorded.scratch.traces, "*.json"), report)
    return report


def _add_other_report(report: Report, folder: Path) -> None:
    """For `compare`. Without its traces and scalars, which TensorBoard would take for a run of the new model."""
    (folder / AGAINST_FOLDER).mkdir()
    (folder / AGAINST_FOLDER / REPORT_FILE).write_text(report.to_json(), encoding="utf-8")
    (folder / AGAINST_FOLDER / PAGE_FILE).write_text(render_page(report), encoding="utf-8")
