"""Limits that a result must meet, and the judgement, which needs only summaries."""

import math
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from .base import Rule, Settings, needs
from .pod import ObjectName
from .status import Reason, Summary

Limit = Annotated[float, Field(gt=0, le=1e15)]
WITHIN_BUDGET = "WithinBudget"
# In percent. Below the first it is the fixed task's own noise; above the second a pass would say nothing.
_LEAST_DRIFT, _MOST_DRIFT = 8, 25

# field of Budget: (field of Summary, what people call it, unit, whether the limit is an upper one)
_LIMITS = {
    "max_latency_p50_ms": ("latency_p50_ms", "p50 latency", "ms", True),
    "max_latency_p99_ms": ("latency_p99_ms", "p99 latency", "ms", True),
    "min_throughput": ("throughput", "throughput", "samples/s", False),
    "max_memory_mi_b": ("peak_memory_mi_b", "peak memory", "MiB", True),
}


class Baseline(Settings):
    """The result that maxSlowdownPercent compares with."""

    rules = (
        Rule(
            "set either profile or lastPassing: true",
            "has(self.profile) != (has(self.lastPassing) && self.lastPassing)",
            lambda self: (self.profile is not None) != bool(self.last_passing),
        ),
    )

    profile: ObjectName | None = None
    """Another ModelProfile of this namespace."""
    last_passing: bool | None = None
    """This profile's latest earlier run that succeeded."""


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
    """How much higher median latency may be than the baseline's, which is the last passing run unless named."""
    baseline: Baseline | None = None


@dataclass(frozen=True)
class Reference:
    """A baseline's result."""

    name: str
    summary: Summary
    compare_command: str


@dataclass(frozen=True)
class Judgement:
    reason: str
    message: str

    @property
    def passed(self) -> bool:
        return self.reason not in (Reason.BUDGET_EXCEEDED, Reason.BASELINE_UNUSABLE, Reason.BASELINE_PENDING)


def judge(budget: Budget, summary: Summary, baseline: Reference | Judgement) -> Judgement:
    """`baseline` is a Judgement when there is none to compare with, and says what that means."""
    checks = [_check_limit(budget, summary, field) for field in _LIMITS if getattr(budget, field) is not None]
    if budget.max_slowdown_percent is not None:
        limit = budget.max_slowdown_percent
        checks.append(baseline if isinstance(baseline, Judgement) else _check_slowdown(limit, summary, baseline))
    failing = [check for check in checks if not check.passed]
    reason = next((check.reason for check in failing or checks if check.reason != WITHIN_BUDGET), WITHIN_BUDGET)
    return Judgement(reason, " ".join(check.message for check in failing or checks) or "No limit is set.")


def _check_limit(budget: Budget, summary: Summary, field: str) -> Judgement:
    measured, label, unit, is_upper = _LIMITS[field]
    limit, value = getattr(budget, field), getattr(summary, measured)
    if value is None:
        return Judgement(Reason.BUDGET_EXCEEDED, f"The budget limits {label}, which this run did not measure.")
    within = value <= limit if is_upper else value >= limit
    relation = "within" if within else "over" if is_upper else "under"
    message = f"The {label} of {value:g} {unit} is {relation} the limit of {limit:g}."
    return Judgement(WITHIN_BUDGET if within else Reason.BUDGET_EXCEEDED, message)


def _check_slowdown(limit: float, summary: Summary, baseline: Reference) -> Judgement:
    before, now = baseline.summary, summary
    for what, old, new in (("hardware", before.hardware, now.hardware), ("inputs", before.workload, now.workload)):
        if old != new:
            return Judgement(
                Reason.BASELINE_UNUSABLE,
                f"The baseline {baseline.name} had other {what} ({old}, not {new}), so a slowdown cannot be judged. "
                "Choose another baseline, or remove maxSlowdownPercent and baseline to accept this run.",
            )
    if not before.latency_p50_ms or not now.latency_p50_ms:
        return Judgement(Reason.BASELINE_UNUSABLE, f"This run or the baseline {baseline.name} measured no latency.")
    slowdown = 100 * (now.latency_p50_ms / before.latency_p50_ms - 1)
    # At most half the limit, so that a noisy run cannot pass whatever it does.
    allowance = min(math.hypot(before.spread_percent or 0, now.spread_percent or 0), limit / 2)
    message = (
        f"The p50 latency went from {before.latency_p50_ms:g} ms in {baseline.name} to {now.latency_p50_ms:g} ms "
        f"({slowdown:+.1f}%); the limit is {limit:g}%, and {allowance:.1f}% for noise."
    )
    if (drift := _machine_drift(before, now)) >= _LEAST_DRIFT:
        allowance += (granted := min(drift, _MOST_DRIFT))
        message += f" The machine itself was {drift:.0f}% slower at a fixed task, so {granted:.0f}% more is allowed."
    elif drift <= -_LEAST_DRIFT:
        message += f" The machine itself took {-drift:.0f}% less time at a fixed task, which can hide a slowdown."
    for name, each in ((baseline.name, before), ("this run", now)):
        if each.steady is False:
            message += f" The timings of {name} were not steady, so measure again before you rely on this."
    if slowdown <= limit + allowance:
        return Judgement(WITHIN_BUDGET, message)
    return Judgement(Reason.BUDGET_EXCEEDED, f"{message} To see which operators grew: {baseline.compare_command}")


def _machine_drift(before: Summary, now: Summary) -> float:
    """Under another torch, a slower fixed task may be the very regression."""
    if not before.reference_ms or not now.reference_ms or before.torch_version != now.torch_version:
        return 0
    return 100 * (now.reference_ms / before.reference_ms - 1)
