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
# Cores that no longer share a cache take about 2.5 times as long to pass data on.
_MOVED_APART = 1.5
# In percent; models lose up to a quarter to that.
_MOST_EXCUSED = 25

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
        remedy = " That needs 100 calls, which a new run would take: change runId." if "p99" in label else ""
        return Judgement(Reason.BUDGET_EXCEEDED, f"The budget limits {label}, which this run did not measure.{remedy}")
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
    within = slowdown <= limit + allowance
    # Only a move of the cores that would explain the verdict puts it in doubt.
    if _cores_moved_apart(now, before) if within else _cores_moved_apart(before, now):
        message += f" The machine passed data between its cores {'faster' if within else 'more slowly'} than before"
        if before.one_thread_ms and now.one_thread_ms:
            alone = 100 * (now.one_thread_ms / before.one_thread_ms - 1)
            within = max(alone, slowdown - _MOST_EXCUSED) <= limit + allowance
            message += (
                f", which can explain up to {_MOST_EXCUSED}%, so the time on one thread is judged: "
                f"it went from {before.one_thread_ms:g} ms to {now.one_thread_ms:g} ms ({alone:+.1f}%)."
            )
        else:
            message += ", so measure again before you rely on this."
    for name, each in ((baseline.name, before), ("this run", now)):
        if each.steady is False:
            message += f" The timings of {name} were not steady, so measure again before you rely on this."
    if within:
        return Judgement(WITHIN_BUDGET, message)
    return Judgement(Reason.BUDGET_EXCEEDED, f"{message} To see which operators grew: {baseline.compare_command}")


def _cores_moved_apart(first: Summary, second: Summary) -> bool:
    """Under another torch, threads that pass data on more slowly may be the very regression."""
    if not first.handover_us or not second.handover_us or first.torch_version != second.torch_version:
        return False
    return max(second.handover_us) > _MOVED_APART * min(first.handover_us)
