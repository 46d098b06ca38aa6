"""Limits that a result must meet, and the judgement, which needs only summaries."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from .base import Rule, Settings, needs
from .children import digest
from .noise import LEAST_NOISE, Difference, Slowdown, find_slowdown
from .pod import ObjectName
from .status import BaselineRun, PastRun, Reason, Status, Summary, Timing
from .workload import FilePath

Limit = Annotated[float, Field(gt=0, le=1e15)]
WITHIN_BUDGET = "WithinBudget"
MOST_ALLOWANCE = 0.5
"""For noise, as a share of the limit, so that a noisy run cannot pass whatever it does."""

_MEASURE_P99 = " That needs 100 calls. A new run takes them, if a script lasts that long: change runId."
# field of Budget: (field of Summary, what people call it, unit, whether the limit is an upper one)
_LIMITS = {
    "max_latency_p50_ms": ("latency_p50_ms", "p50 latency", "ms", True),
    "max_latency_p99_ms": ("latency_p99_ms", "p99 latency", "ms", True),
    "min_throughput": ("throughput", "throughput", "samples/s", False),
    "max_memory_mi_b": ("peak_memory_mi_b", "peak memory", "MiB", True),
}


class Baseline(Settings):
    """The result that maxSlowdownPercent compares with. Without it, that is this profile's first passing run, until
    one is faster beyond noise."""

    rules = (
        Rule(
            "set one of run, profile, path, stored: true and lastPassing: true",
            "[has(self.run), has(self.profile), has(self.path), has(self.stored) && self.stored, "
            "has(self.lastPassing) && self.lastPassing].filter(present, present).size() == 1",
            lambda self: sum(map(bool, (self.run, self.profile, self.path, self.stored, self.last_passing))) == 1,
        ),
    )

    run: Annotated[int, Field(ge=1, le=2**31 - 1)] | None = None
    """One of this profile's runs, by its number. It stays the baseline when this field is removed."""
    profile: ObjectName | None = None
    """Another ModelProfile of this namespace."""
    path: FilePath | None = None
    """One run's results folder, in a volume or at a URL, or its name within the output."""
    stored: bool | None = None
    """Keep the baseline in the output, under this profile's name, so that it outlives the profile."""
    last_passing: bool | None = None
    """This profile's latest earlier run that succeeded. Small slowdowns then add up unnoticed."""

    @property
    def is_read_from_storage(self) -> bool:
        return bool(self.path or self.stored)

    def digest(self) -> str:
        return digest(self.profile, self.path, bool(self.stored))


class Budget(Settings):
    """Limits on the model as it is given. Changing them judges the stored result again, without a new run."""

    rules = (needs("baseline", "max_slowdown_percent"),)

    max_latency_p50_ms: Limit | None = None
    """Highest median latency."""
    max_latency_p99_ms: Limit | None = None
    """Highest 99th percentile of latency."""
    min_throughput: Limit | None = None
    """Fewest samples a second."""
    max_memory_mi_b: Limit | None = None
    """Highest peak memory."""
    max_slowdown_percent: Annotated[float, Field(ge=0, le=1e6)] | None = None
    """How much higher than the baseline's the median latency, and the mean time of a sample, may be."""
    baseline: Baseline | None = None

    def own_baseline(self, status: Status) -> PastRun | None:
        """Where that is one of the profile's own runs."""
        if not (choice := self.baseline):
            return status.baseline or status.last_passing  # A status of 0.1.0 has only the second.
        if choice.last_passing:
            return status.last_passing
        return status.baseline if status.baseline and status.baseline.number == choice.run else None

    def baseline_folders(self, status: Status) -> list[str]:
        """Those that it needs, or would need without `baseline`."""
        runs = (self.own_baseline(status), status.baseline) if self.max_slowdown_percent is not None else ()
        return sorted({run.folder for run in runs if run and run.folder})


@dataclass(frozen=True)
class Judgement:
    reason: str
    message: str
    may_be_noise: bool = False
    """Over budget only by figures that another measurement could change."""
    is_slower: bool = False
    """Than maxSlowdownPercent allows."""

    @property
    def passed(self) -> bool:
        return self.reason not in (Reason.BUDGET_EXCEEDED, Reason.BASELINE_UNUSABLE, Reason.BASELINE_PENDING)


NO_BASELINE_YET = Judgement(
    Reason.NO_BASELINE, "No run has passed yet, so no slowdown was judged; this one sets the baseline."
)


def judge(
    budget: Budget,
    summary: Summary,
    baseline: BaselineRun | Judgement,
    *,
    in_turns: Slowdown | None = None,
    is_repeat: bool = False,
) -> Judgement:
    """`baseline` is a Judgement when there is none to compare with, and says what that means."""
    checks = [_check_limit(budget, summary, field) for field in _LIMITS if getattr(budget, field) is not None]
    if (limit := budget.max_slowdown_percent) is not None:
        checks.append(
            baseline if isinstance(baseline, Judgement) else _check_slowdown(limit, summary, baseline, in_turns)
        )
    failing = [check for check in checks if not check.passed]
    reason = next((check.reason for check in failing or checks if check.reason != WITHIN_BUDGET), WITHIN_BUDGET)
    message = " ".join(check.message for check in failing or checks) or "No limit is set."
    if is_repeat:
        message += " This is the second measurement; the first was over budget."
    over = [check for check in checks if check.reason == Reason.BUDGET_EXCEEDED]
    may_be_noise = bool(over) and all(check.may_be_noise for check in over)
    return Judgement(reason, message, may_be_noise, any(check.is_slower for check in over))


def replaces_baseline(baseline: Timing, passed: Timing) -> bool:
    """A run that is merely within the limit does not, or small slowdowns would add up unnoticed."""
    slowdown = find_slowdown(baseline, passed)
    if not slowdown or what_differs(baseline, passed):
        return bool(passed.latency_p50_ms)
    directions = {each.direction for each in (slowdown.p50, slowdown.mean) if each}
    return "Better" in directions and "Worse" not in directions


def what_differs(before: Timing, after: Timing) -> str | None:
    """What makes it meaningless to compare their times."""
    if before.hardware != after.hardware:
        return f"hardware ({before.hardware}, not {after.hardware})"
    if before.workload != after.workload and not (before.arguments and before.arguments == after.arguments):
        return f"inputs ({before.workload}, not {after.workload})"
    return None


def _check_limit(budget: Budget, summary: Summary, field: str) -> Judgement:
    measured, label, unit, is_upper = _LIMITS[field]
    limit, value = getattr(budget, field), getattr(summary, measured)
    if value is None:
        remedy = _MEASURE_P99 if "p99" in label else ""
        return Judgement(Reason.BUDGET_EXCEEDED, f"The budget limits {label}, which this run did not measure.{remedy}")
    within = value <= limit if is_upper else value >= limit
    relation = "within" if within else "over" if is_upper else "under"
    message = f"The {label} of {value:g} {unit} is {relation} the limit of {limit:g}."
    return Judgement(WITHIN_BUDGET if within else Reason.BUDGET_EXCEEDED, message, may_be_noise=not within)


def _check_slowdown(limit: float, now: Timing, baseline: BaselineRun, in_turns: Slowdown | None) -> Judgement:
    before = baseline.timing
    if difference := what_differs(before, now):
        return Judgement(
            Reason.BASELINE_UNUSABLE,
            f"The baseline {baseline.name} had other {difference}, so a slowdown cannot be judged. "
            "Choose another baseline. To accept this run, judge it without maxSlowdownPercent and without a baseline.",
        )
    if not (slowdown := in_turns or find_slowdown(before, now)):
        return Judgement(Reason.BASELINE_UNUSABLE, f"This run or the baseline {baseline.name} measured no latency.")
    figures = {"p50 latency of a sample" if slowdown.p50_is_per_sample else "p50 latency": slowdown.p50}
    if slowdown.mean:
        figures[f"mean time of a {'sample' if slowdown.mean_is_per_sample else 'step'}"] = slowdown.mean

    def allowance(difference: Difference) -> float:
        return min(difference.spread_percent, limit * MOST_ALLOWANCE)

    changes = " and ".join(
        f"the {name} went from {each.before:.4g} ms to {each.after:.4g} ms ({each.percent:+.1f}%)"
        for name, each in figures.items()
    )
    how = "Timed in turns with" if slowdown.in_turns else "Against"
    noise = " and ".join(f"{allowance(each):.1f}%" for each in figures.values())
    message = f"{how} {baseline.name}, {changes}; the limit is {limit:g}%, plus {noise} for noise."
    for name, each in ((baseline.name, before), ("this run", now)):
        if each.steady is False and not slowdown.in_turns:
            message += f" The timings of {name} were not steady, so measure again before you rely on this."
    p50 = slowdown.p50
    if p50.spread_percent > max(limit, LEAST_NOISE, abs(p50.percent - limit)):
        message += f" The p50 varied by {p50.spread_percent:.0f}%, so a quieter machine might give another verdict."
    is_slower = any(each.percent > limit + allowance(each) for each in figures.values())
    return Judgement(Reason.BUDGET_EXCEEDED if is_slower else WITHIN_BUDGET, message, is_slower, is_slower)
