"""What tuning found; part of report.json."""

from .base import Record
from .workload import Goal


class Candidate(Record):
    name: str
    batch_size: int
    speedup: float | None = None
    """For the goal, against the original timed in turns with it."""
    speedup_interval: tuple[float, float] | None = None
    """95% confidence."""
    outputs_match: bool | None = None
    output_error: float | None = None
    """Absent, with outputsMatch false, when outputs were not finite or had another shape."""
    latency_p50_ms: float | None = None
    latency_p99_ms: float | None = None
    throughput: float | None = None
    peak_memory_mi_b: float | None = None
    cost_per_million: float | None = None
    verdict: str
    """Why it is or is not recommended."""
    code: str | None = None
    """Python that turns `model` and example `inputs` into a function `run`."""


class TuningResult(Record):
    goal: Goal
    tolerance: float
    candidates: list[Candidate]
    best: Candidate | None = None
    """The original when nothing beat it; absent when nothing fits the budget."""
    confirmed: bool | None = None
    """Whether the figures of the best are from a second process."""
    not_tried: list[str] = []
