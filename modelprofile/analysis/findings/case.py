"""What a check looks at."""

from dataclasses import dataclass
from functools import cached_property

from ...api.report import Confidence, Finding, Report, Worker
from ...api.text import shorten
from ..culprits import Culprit
from ..symptoms import Symptoms
from ..wording import duration

WORTH_FIXING = 0.1
"""The share of a step from which most findings are reported."""


@dataclass
class Case:
    worker: Worker
    symptoms: Symptoms
    report: Report

    @property
    def step_count(self) -> int:
        return len(self.worker.steps) or 1

    @property
    def untraced_known(self) -> bool:
        return self.report.untraced_step_us is not None

    @cached_property
    def step_us(self) -> float:
        """How long a step takes without the profiler, where that was measured and is shorter."""
        traced, untraced = self.worker.elapsed_us / self.step_count, self.report.untraced_step_us
        if untraced is None or not self.worker.steps:
            return traced
        return max(min(traced, untraced), traced - self._host_us / self.step_count)

    @property
    def _host_us(self) -> float:
        parts = self.worker.breakdown
        return parts.host_work_us + (parts.launch_gaps_us or 0) + (parts.synchronisation_us or 0)

    def share(self, total_us: float) -> float:
        return min(1.0, total_us / self.step_count / self.step_us) if self.step_us else 0.0

    def untraced(self, host_us: float) -> float:
        """What remains of idle time that the host caused, once tracing no longer slows the host."""
        overhead = self.worker.elapsed_us - self.step_us * self.step_count
        return host_us * max(0.0, 1 - overhead / self._host_us) if self._host_us else 0.0

    def per_step(self, total_us: float) -> str:
        whole = "step" if self.worker.steps else "trace"
        return f"{duration(total_us / self.step_count)} of a {duration(self.step_us)} {whole}"

    def where(self, culprit: Culprit | None) -> str:
        """A sentence that follows the evidence."""
        if culprit:
            return f" {culprit.share:.0%} of that is in {shorten(culprit.function, 150)}."
        cannot_help = self.symptoms.has_stacks or self.report.traced_only
        return "" if cannot_help else " With profiler.withStack, this names the function."

    def finding(self, name: str, cost_us: float, evidence: str, fix: str, *, by_tracing: bool = False) -> Finding:
        """`by_tracing` marks a cost that tracing itself can cause."""
        confidence: Confidence = "High"
        if len(self.worker.steps) < 3 or (by_tracing and not self.untraced_known):
            confidence = "Medium"
        if not self.worker.is_complete or (by_tracing and not self.worker.steps):
            confidence = "Low"
        return Finding(id=name, step_share=self.share(cost_us), confidence=confidence, evidence=evidence, fix=fix)
