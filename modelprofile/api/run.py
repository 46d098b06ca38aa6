"""What passes between the operator and a run's pod: a request one way, a verdict the other."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from .base import Record
from .budget import Budget
from .children import digest
from .noise import Slowdown
from .peaks import GivenPeaks
from .report import Origin
from .spec import Spec
from .status import BaselineRun, Reason, Summary
from .target import Target
from .text import shorten
from .workload import Benchmark, Model, Profiler, Script, Tuning

REQUEST_VARIABLE = "MODELPROFILE_REQUEST"
TERMINATION_LOG = "/dev/termination-log"
RECORDER_PROGRAM = "program"
"""The folder in the scratch volume that `python3` runs."""
RECORDER_STARTED = "recorder started"
"""The profile container's termination message; without it, publish would wait for ever."""
PUBLISH_SECONDS = 900
"""How long analysis and writing may hold the GPU."""
VERDICT_BYTES = 2048
MORE_PUBLISH_MEMORY = (
    "Record fewer steps, or give it more: it gets an eighth of pod.resources.limits.memory, within the request and "
    "the limit in the chart's publish.resources."
)


class RunInfo(Record):
    """What a run is told of its profile and of other runs."""

    origin: Origin | None = None
    baseline: BaselineRun | None = None
    is_given_baseline: bool = False
    """By a flag, which takes the place of budget.baseline."""
    baseline_is_unknown: bool = False
    """There is to be one, and it cannot be had yet."""
    slowdown: Slowdown | None = None
    """When the two were timed in turns."""
    is_repeat: bool = False
    """Whether it measures again a run that was over budget."""
    kept_folders: list[str] = []
    """Those that keepLast must leave."""


class Request(Record):
    profile: str
    run: str
    """Unique to the run, and part of its folder's name."""
    model: Model | None = None
    script: Script | None = None
    target: Target | None = None
    profiler: Profiler
    benchmark: Benchmark
    tuning: Tuning
    peaks: GivenPeaks | None = None
    budget: Budget | None = None
    keep_last: int | None = None
    info: RunInfo = Field(default_factory=RunInfo)
    takes_turns: bool = False
    """With another model on this machine."""
    gpus: int
    nodes: int
    node: int = 0
    first_node_address: str = "127.0.0.1"
    is_local: bool = False
    """Outside a pod, where a run may fall back to the CPU and a script may write to any of the user's files."""
    timeout_seconds: int
    scratch: Path
    output: str
    base: Path = Path("/")
    """Where relative paths start."""

    @classmethod
    def for_spec(cls, spec: Spec, **placement: Any) -> Self:
        return cls(
            **{name: getattr(spec, name) for name in cls.model_fields.keys() & Spec.model_fields.keys()} | placement
        )


def timeout_remedy(script: Script | None) -> str:
    if script and script.run_to_end:
        return "With script.runToEnd the script has to end by itself: raise timeoutSeconds, or remove runToEnd."
    return "Raise timeoutSeconds."


class Verdict(Record):
    reason: Reason
    message: Annotated[str, Field(max_length=VERDICT_BYTES)]
    folder: Annotated[str, Field(pattern=r"^[0-9][A-Za-z0-9._-]{0,200}$")] | None = None
    """The results folder's name, when one was published."""
    summary: Summary | None = None
    baseline: BaselineRun | None = None
    """One that was read from storage, which the operator cannot reach."""
    baseline_source: Annotated[str, Field(max_length=16)] | None = None
    """Digest of the budget.baseline that it was looked for by."""

    def to_termination_message(self) -> str:
        """JSON of at most VERDICT_BYTES, shedding the least important text first."""
        verdict = self.model_copy(deep=True)
        while len((text := verdict.to_json()).encode()) > VERDICT_BYTES:
            if verdict.summary and verdict.summary.operators:
                verdict.summary.operators.pop()
            elif len(verdict.message) > 600:
                verdict.message = shorten(verdict.message, 600)
            elif verdict.summary and verdict.summary.findings:
                verdict.summary.findings.pop()
            elif len(verdict.message) > 20:
                verdict.message = shorten(verdict.message, len(verdict.message) * 3 // 4)
            else:
                # Only with names of several bytes a character. Digests are equal where the names were.
                assert verdict.summary
                verdict.summary.best_setting = verdict.summary.device = None
                for timing in (verdict.summary, *([verdict.baseline.timing] if verdict.baseline else [])):
                    timing.workload, timing.hardware = digest(timing.workload), digest(timing.hardware)
        return text


class RunError(Exception):
    """A run cannot go on, for a reason that the user can act on."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.verdict = Verdict(reason=reason, message=shorten(message, 1500))
