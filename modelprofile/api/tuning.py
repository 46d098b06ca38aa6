"""What tuning found; part of report.json."""

from .base import Record
from .workload import Goal


class Candidate(Record):
    name: str
    batch_size: int
    speedup: float | None = None
    """originalP50Ms over latencyP50Ms, or for the goal Throughput, throughput over originalThroughput."""
    speedup_interval: tuple[float, float] | None = None
    """95% confidence. Absent for a setting that was dropped after one round."""
    original_p50_ms: float | None = None
    """Of the original, as it was timed in turns with this setting."""
    original_throughput: float | None = None
    outputs_match: bool | None = None
    """Absent for a setting that was dropped as far slower."""
    output_error: float | None = None
    """Absent, with outputsMatch false, when outputs were not finite or had another shape."""
    top_class_agreement: float | None = None
    """The share of samples, or of their tokens, whose highest score is for the same class as the original's."""
    samples_compared: int | None = None
    latency_p50_ms: float | None = None
    latency_p99_ms: float | None = None
    throughput: float | None = None
    peak_memory_mi_b: float | None = None
    cost_per_million: float | None = None
    verdict: str
    """Why it is or is not recommended."""
    code: str | None = None
    """Python that turns `model` and example `inputs` into a function `run`."""
    usage: str | None = None
    """The docstring of its tuned.py: how to call it, and what it needs."""


class TuningResult(Record):
    goal: Goal
    tolerance: float
    candidates: list[Candidate]
    best: Candidate | None = None
    """The original when nothing beat it; absent when nothing fits the budget."""
    confirmed: bool | None = None
    """Whether the figures of the best are from a second process."""
    not_tried: list[str] = []
    out_of_time: list[str] = []
    """Settings that might have won, and that the time limit left out. With any, the search is inconclusive."""
    stopped_by: str | None = None
    """Why it ended early, for a cause other than time. That too makes it inconclusive."""

    @property
    def winner(self) -> Candidate | None:
        """The best, unless that is the original."""
        return self.best if self.best and self.best != next(iter(self.candidates), None) else None
