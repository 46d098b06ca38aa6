"""Shares the slow steps' extra time out among its causes, and finds how often each repeats.

How long a stall takes comes from the steps' clock. Samples only say whose time it is.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from modelprofile.api.watch import Activity, Place, Stall

from .causes import Cause, Causes
from .stacks import Samples, is_compiling
from .steps import Steps

# A step that is this much longer than usual is a stall wherever it was. A milder one may just have had a large batch,
# so it counts only for code that such steps are in far more than usual ones.
_GROSS_FACTOR, _GROSS_SECONDS = 5, 0.1
_DISTINCT_FACTOR = 3
_MAIN_PART = 0.15
_SMALLEST_SHARE = 0.005
_MOST_STALLS = 8
_REPEATED_KINDS = ("Checkpoint", "Evaluation", "Logging", "Rollout")


@dataclass
class _Tally:
    activity: Activity
    by_step: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    lines: dict[Place, float] = field(default_factory=lambda: defaultdict(float))
    inside: dict[str | None, float] = field(default_factory=lambda: defaultdict(float))


@dataclass
class Account:
    stalls: list[Stall]
    stall_seconds: float
    usual_step: float
    mean_step: float
    recompiling_share: float | None
    loader_wait: float


def account_for(steps: Steps, samples: Samples, ending_seconds: float | None = None) -> Account:
    """`ending_seconds` is from the last step to the script's own end, if that was seen."""
    tallies = _tally_causes(steps, samples) if len(samples) else _tally_unnamed(steps)
    stalled = np.zeros(len(steps))
    for tally in tallies:
        stalled[list(tally.by_step)] += list(tally.by_step.values())
    usual = float((steps.seconds - stalled)[steps.is_timed].mean())
    stalls = [_describe(tally, steps, ending_seconds) for tally in tallies]
    # Compiling that has stopped belongs to the start-up.
    compiling = np.flatnonzero(steps.compiling)
    goes_on = len(compiling) >= 3 and compiling[-1] >= len(steps) * 2 / 3
    recompiling = float(steps.compiling.mean()) if goes_on else 0.0
    mean = usual + recompiling + sum(stall.share for stall in stalls)
    for stall in stalls:
        stall.share /= mean
    shown = sorted((stall for stall in stalls if stall.share >= _SMALLEST_SHARE), key=lambda stall: -stall.share)
    # The batches that an evaluation waits for are part of that stall.
    is_plain = ~steps.is_traced
    is_plain[[step for tally in tallies if tally.activity != "Loading" for step in tally.by_step]] = False
    wait = float(steps.rows["loader_seconds"][is_plain].mean()) if is_plain.any() else 0.0
    return Account(shown[:_MOST_STALLS], float(stalled.sum()), usual, mean, recompiling / mean or None, wait)


def _is_gross(steps: Steps, step: int) -> bool:
    return bool(steps.excess[step] >= max(_GROSS_SECONDS, (_GROSS_FACTOR - 1) * steps.expected[step]))


def _tally_unnamed(steps: Steps) -> list[_Tally]:
    gross = {step: steps.excess[step] for step in np.flatnonzero(steps.is_slow).tolist() if _is_gross(steps, step)}
    return [_Tally("Other", gross)] if gross else []


def _tally_causes(steps: Steps, samples: Samples) -> list[_Tally]:
    step_of = steps.step_at(samples.times)
    is_counted = (step_of >= 0) & ~np.array(list(map(is_compiling, samples.stacks)))[samples.numbers]
    # A stack that stays the same is only assumed to hold between samples, so not from a slow step into a usual one.
    is_slow, is_change = steps.is_slow[step_of], np.diff(samples.numbers, prepend=-1) != 0
    is_counted &= is_slow == is_slow[np.flatnonzero(is_change)[np.cumsum(is_change) - 1]]
    in_slow, in_usual = is_counted & is_slow, is_counted & ~is_slow
    weights = np.minimum(samples.seconds, steps.ended_at[step_of] - samples.times)
    causes = Causes(samples.totals(in_usual), samples.totals(in_slow))
    cause_of = [causes.of(stack) for stack in samples.stacks]

    def shares(rows: list[int]) -> dict[Cause, float]:
        seconds: defaultdict[Cause, float] = defaultdict(float)
        for row in rows:
            seconds[cause_of[samples.numbers[row]]] += weights[row] + 1e-9
        total = sum(seconds.values())
        return {cause: own / total for cause, own in seconds.items()}

    rows_of: defaultdict[int, list[int]] = defaultdict(list)
    for row in np.flatnonzero(in_slow).tolist():
        rows_of[int(step_of[row])].append(row)
    usual, slow = (shares(np.flatnonzero(chosen).tolist()) for chosen in (in_usual, in_slow))
    distinct = {cause for cause, share in slow.items() if share >= _DISTINCT_FACTOR * usual.get(cause, 0)}
    tallies: dict[tuple[Activity, str, str], _Tally] = {}
    usual_samples = steps.typical("loaded_samples")
    for step, rows in rows_of.items():
        usual_part, is_gross = steps.expected[step] / steps.seconds[step], _is_gross(steps, step)
        extra = {cause: share - usual_part * usual.get(cause, 0) for cause, share in shares(rows).items()}
        extra = {cause: share for cause, share in extra.items() if share > 0 and (is_gross or cause in distinct)}
        # Odds and ends around the main work count as part of it.
        least = min(_MAIN_PART * sum(extra.values()), max(extra.values(), default=0) / 3)
        extra = {cause: share for cause, share in extra.items() if share >= least or cause.activity != "Other"}
        # A loop over a second DataLoader, with no function of its own to name it.
        is_evaluating = steps.rows["loaded_samples"][step] > 2 * max(usual_samples, 1)
        for cause, share in extra.items():
            activity = "Evaluation" if is_evaluating and cause.activity in ("Other", "Loading") else cause.activity
            tally = tallies.setdefault((activity, cause.place.function, cause.place.file), _Tally(activity))
            seconds = steps.excess[step] * share / sum(extra.values())
            tally.by_step[step] += seconds
            tally.lines[cause.place] += seconds
            tally.inside[cause.inside] += seconds
    return _add_unsampled(list(tallies.values()), steps)


def _add_unsampled(tallies: list[_Tally], steps: Steps) -> list[_Tally]:
    """A short stall often has no sample. It goes to the costliest cause whose own stalls are about as long."""
    tallies.sort(key=lambda tally: -sum(tally.by_step.values()))
    lengths = [median(steps.excess[step] for step in tally.by_step) for tally in tallies[:_MOST_STALLS]]
    seen = [len(tally.by_step) for tally in tallies[:_MOST_STALLS]]
    unnamed, sampled = _Tally("Other"), {step for tally in tallies for step in tally.by_step}
    for step in set(np.flatnonzero(steps.is_slow).tolist()) - sampled:
        excess, is_gross = steps.excess[step], _is_gross(steps, step)
        alike = (at for at, length in enumerate(lengths) if 0.6 < excess / length < 1.6 and (seen[at] > 2 or is_gross))
        if (at := next(alike, None)) is not None:
            tallies[at].by_step[step] = excess
        elif is_gross:
            unnamed.by_step[step] = excess
    return [*tallies, unnamed] if unnamed.by_step else tallies


def _describe(tally: _Tally, steps: Steps, ending_seconds: float | None) -> Stall:
    """Its share is still in seconds a step."""
    by_step, total = tally.by_step, sum(tally.by_step.values())
    # A step in which this cause had only a stray sample is no occurrence of it.
    typical = float(np.percentile(list(by_step.values()), 75))
    at = sorted(step for step, seconds in by_step.items() if seconds >= _MAIN_PART * typical)
    every = _period(at, len(steps), steps.warmup_steps, tally.activity)
    if every and len(at) == 1 and ending_seconds is not None and ending_seconds < total / 2:
        every = len(steps)  # The script ended without a second one.
    inside, inside_seconds = Counter(tally.inside).most_common(1)[0] if tally.inside else (None, 0)
    return Stall(
        activity=tally.activity,
        place=max(tally.lines, key=tally.lines.__getitem__, default=None),
        inside=inside if inside_seconds > sum(tally.inside.values()) / 2 else None,
        count=len(at),
        mean_seconds=total / len(at),
        every_steps=every,
        share=total / len(at) / every if every else total / len(steps),
    )


def _period(at: list[int], steps: int, warmup_steps: int, activity: Activity) -> float | None:
    before, after = warmup_steps + at[0], steps - at[-1]
    if len(at) == 1:  # Such work is counted from the first step, so the next is as far again at least.
        return max(before, after) if activity in _REPEATED_KINDS else None
    period = (at[-1] - at[0]) / (len(at) - 1)
    is_burst = max(before, after) > 2 * period + warmup_steps
    return None if is_burst else period
