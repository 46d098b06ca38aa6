"""`run NEW --against OLD`: times the two in turns, so that whatever else slows the machine slows both."""

import statistics
from contextlib import ExitStack
from dataclasses import replace

from modelprofile.api.budget import MOST_ALLOWANCE
from modelprofile.api.noise import Difference, Slowdown, find_slowdown
from modelprofile.api.report import Report
from modelprofile.api.run import RunInfo
from modelprofile.api.spec import Spec
from modelprofile.api.status import Timing
from modelprofile.report.summary import summarise
from modelprofile.storage import Location
from profiler_runner.judging import as_baseline, why_unusable
from profiler_runner.recorder.model.turns import TIMED, TIMED_TURNS
from profiler_runner.recorder.speedup import speedup

from ..errors import CommandError
from ..output import note
from .recording import LocalProfile, PausingRecorder, Recorder, prepare_recorder

_MOST_TURNS = 4 * TIMED_TURNS


def record_against(
    new: LocalProfile, old: LocalProfile, old_file: str, output: Location, stack: ExitStack, is_repeat: bool
) -> tuple[Recorder, Recorder]:
    """Their recorders, of which the first knows what to be judged by."""
    # Both are measured alike, and only the new one is judged or tuned.
    benchmark = new.spec.benchmark.model_copy(update={"concurrency": old.spec.benchmark.concurrency})
    tuning = old.spec.tuning.model_copy(update={"enabled": False})
    old = replace(old, spec=old.spec.model_copy(update={"benchmark": benchmark, "tuning": tuning, "budget": None}))
    info = RunInfo(is_repeat=is_repeat, is_given_baseline=True)
    can_pause = _is_one_loop(new.spec) and _is_one_loop(old.spec)

    def prepare_pair() -> tuple[Recorder, Recorder]:
        ours = prepare_recorder(new, output, stack, info=info, takes_turns=can_pause)
        return ours, prepare_recorder(old, output, stack, takes_turns=can_pause)

    pairs = [prepare_pair()]
    ours, theirs = pairs[0]
    medians = None
    if isinstance(ours, PausingRecorder) and isinstance(theirs, PausingRecorder):
        _alternate_calls(ours, theirs, old_file)
        medians = theirs.medians, ours.medians
    else:
        pairs += [prepare_pair()] if new.spec.is_repeatable and old.spec.is_repeatable else []
        pairs = _alternate_runs(pairs, old_file)
    ours, theirs = pairs[-1]
    if ours.was_interrupted:
        raise KeyboardInterrupt
    if ours.report().failure:
        return ours, theirs
    timings = [(_timing(_old_report(before, old_file)), _timing(after.report())) for after, before in pairs]
    info = ours.request.info
    info.baseline = as_baseline(old_file, _old_report(theirs, old_file))
    if new.spec.script and old.spec.script:  # The user has named both, so other arguments are what is being tried.
        info.baseline.timing.workload = timings[-1][1].workload
    info.slowdown = _over_turns(*timings[0], *medians) if medians else _over_runs(timings)
    return ours, theirs


def _is_one_loop(spec: Spec) -> bool:
    """A script cannot pause: its loaders would work ahead, and two at once could write the same files."""
    has_ranks = bool(spec.model and spec.model.mode == "Training" and spec.gpus > 1)
    return spec.model is not None and not has_ranks and spec.benchmark.concurrency == 1


def _alternate_runs(pairs: list[tuple[Recorder, Recorder]], old_file: str) -> list[tuple[Recorder, Recorder]]:
    """Old, new, new, old, so that a steady drift cancels. Returns the pairs that were begun."""
    for number, (ours, theirs) in enumerate(pairs):
        for recorder in (ours, theirs) if number % 2 else (theirs, ours):
            note(f"Running {old_file if recorder is theirs else 'the new one'} ({number + 1} of {len(pairs)})")
            recorder.start()
            recorder.wait()
            if recorder.was_interrupted:
                raise KeyboardInterrupt
            if recorder is theirs:
                _old_report(theirs, old_file)
            elif ours.report().failure:
                return pairs[: number + 1]
    return pairs


def _alternate_calls(ours: PausingRecorder, theirs: PausingRecorder, old_file: str) -> None:
    """Leaves them waiting to be traced, which a measurement that has to be repeated does not need."""
    note(f"Timing in turns with {old_file}")
    theirs.start()
    ours.start()

    def both(word: str = "") -> bool:
        order = (ours, theirs) if len(ours.medians) % 2 else (theirs, ours)
        return all(each.take_turn(word) for each in order)

    budget = ours.request.budget
    assert budget and budget.max_slowdown_percent is not None
    goes_on = theirs.await_pause() and ours.await_pause() and both()
    while goes_on and needs_more_turns(theirs.medians, ours.medians, budget.max_slowdown_percent):
        goes_on = both(TIMED)
    if not (goes_on and both()):
        if theirs.has_ended:
            _old_report(theirs, old_file)  # It says how that one failed.
        theirs.stop()


def needs_more_turns(old: list[float], new: list[float], limit: float) -> bool:
    """On a noisy machine they go on for as long as the verdict could fall either way."""
    if not new or len(new) % TIMED_TURNS:
        return True
    lowest, highest = (100 * (ratio - 1) for ratio in speedup(new, old)[1])
    return len(new) < _MOST_TURNS and highest > limit and lowest < limit * (1 + MOST_ALLOWANCE)


def _old_report(recorder: Recorder, file: str) -> Report:
    if recorder.was_interrupted:
        raise KeyboardInterrupt
    report = recorder.report()
    if problem := why_unusable(report):
        raise CommandError(f"BaselineUnusable: {file} {problem}. {report.failure.message if report.failure else ''}")
    return report


def _timing(report: Report) -> Timing:
    return summarise(report).timing()


def _over_turns(before: Timing, after: Timing, old: list[float], new: list[float]) -> Slowdown | None:
    """p50 is compared turn by turn. The mean is of all the time, since a stall may fall into a single turn."""
    if not (slowdown := find_slowdown(before, after)) or slowdown.p50_is_per_sample:
        return None
    ratio, (_, highest) = speedup(new, old)
    spread = 100 * (highest - ratio)
    old_ms, new_ms = (1000 * statistics.geometric_mean(each) for each in (old, new))
    slowdown.p50, slowdown.in_turns = Difference.between(old_ms, new_ms, spread), True
    return slowdown


def _over_runs(timings: list[tuple[Timing, Timing]]) -> Slowdown | None:
    slowdowns = [slowdown for pair in timings if (slowdown := find_slowdown(*pair))]
    if len(slowdowns) < len(timings):
        return None

    def pooled(differences: list[Difference]) -> Difference:
        before = statistics.geometric_mean(each.before for each in differences)
        after = statistics.geometric_mean(each.after for each in differences)
        between_rounds = statistics.pstdev(each.percent for each in differences)
        return Difference.between(before, after, differences[-1].spread_percent, between_rounds)

    means = [each.mean for each in slowdowns if each.mean]
    pooled_figures = {"p50": pooled([each.p50 for each in slowdowns]), "mean": pooled(means) if means else None}
    return slowdowns[-1].model_copy(update=pooled_figures | {"in_turns": True})
