"""What was seen of a script's whole run; part of report.json."""

from typing import Literal

from pydantic import ConfigDict, Field

from . import base

STACKS_FILE = "stacks.txt"
Origin = Literal["User", "Library", "Torch", "Python"]
Activity = Literal["Checkpoint", "Evaluation", "Logging", "Rollout", "Loading", "Waiting", "Other"]


class Record(base.Record):
    model_config = ConfigDict(use_attribute_docstrings=False)


class Place(Record):
    model_config = ConfigDict(frozen=True)

    function: str
    file: str
    line: int
    origin: Origin

    def __str__(self) -> str:
        return f"{self.function} ({self.file} line {self.line})"


class Stall(Record):
    """One cause of steps that take far longer than usual."""

    activity: Activity
    """Told from the names of the functions."""
    place: Place | None = None
    """Absent without sampled stacks."""
    inside: str | None = None
    """What that function calls for most of the time."""
    count: int
    mean_seconds: float
    every_steps: float | None = None
    """Absent when it is not seen to repeat."""
    share: float
    """Of the time, over whole rounds."""


class OtherOptimizer(Record):
    name: str
    every_steps: float
    step_ms: float
    """The median of the steps in which it takes part."""


class LoaderWait(Record):
    """Of the rank that waits longest."""

    rank: int
    wait_ms: float
    """In the mean untraced step. A GPU may be working meanwhile."""
    has_workers: bool


class Growth(Record):
    rank: int
    device: Literal["CPU", "GPU"]
    bytes_a_step: float
    steps: int
    """Over how many it was seen."""
    used_mi_b: float
    limit_mi_b: float | None = None
    steps_to_limit: int | None = None


class Holder(Record):
    """A variable of the script that kept gaining tensors while memory grew."""

    name: str
    place: Place
    entries: int
    has_graph: bool


class Padding(Record):
    """Counted from the attention masks of some batches."""

    place: Place | None = None
    batches: int
    positions: int = Field(gt=0)
    positions_to_longest: int
    """How many there would be if each batch were only as wide as its longest sample."""
    tokens: int


class CompiledFunction(Record):
    place: Place
    recompiles: int
    """After the warm-up."""
    failed_guard: str | None = None
    hit_limit: bool


class GraphBreak(Record):
    place: Place
    reason: str


class Compiling(Record):
    functions: list[CompiledFunction]
    graph_breaks: list[GraphBreak]


class Spot(Record):
    place: Place
    """The function, at its costliest line."""
    share: float


class RankSpots(Record):
    rank: int
    outside_torch: list[Spot]
    """Functions that the usual steps were in with no torch function below; shares are of those steps."""
    loading: Spot | None = None
    """Its share is of the time spent making batches, here or in workers."""


class FlameNode(Record):
    depth: int
    place: Place
    seconds: float


class Flame(Record):
    name: str
    seconds: float
    nodes: list[FlameNode]
    """Each before those that it calls. The smallest are left out; stacks.txt has all."""


class Series(Record):
    """The steps in equal groups."""

    step: list[int]
    """The first of each group."""
    median_ms: list[float]
    longest_ms: list[float]
    host_mi_b: list[float | None]
    gpu_mi_b: list[float | None]


class WatchedSteps(Record):
    """Of one rank: the one whose stalls are best explained. The six times add up to the script's wall time."""

    rank: int
    count: int
    startup_seconds: float
    """Up to the end of the warm-up."""
    usual_seconds: float
    stall_seconds: float
    compiling_seconds: float
    tracing_seconds: float
    ending_seconds: float
    """After the last step."""
    usual_step_ms: float
    """The mean without stalls and compiling."""
    mean_step_ms: float
    """With all that repeats, over whole rounds. Throughput goes by this."""
    stalls: list[Stall]
    is_stall_traced: bool = False
    recompiling_share: float | None = None
    """Of the time; absent unless compiling went on through the run."""
    backward_passes: int | None = None
    other_optimizers: list[OtherOptimizer] = Field(default_factory=list)
    batch_size_source: Literal["Spec", "DataLoader", "Inputs"] | None = None
    series: Series

    @property
    def seconds(self) -> float:
        return self.usual_seconds + self.stall_seconds + self.compiling_seconds


class Watch(Record):
    saw_the_end: bool
    steps: WatchedSteps | None = None
    loader: LoaderWait | None = None
    growth: Growth | None = None
    """Of the rank that would reach its limit first."""
    holder: Holder | None = None
    padding: Padding | None = None
    compiling: Compiling | None = None
    spots: list[RankSpots] = Field(default_factory=list)
    flames: list[Flame] = Field(default_factory=list)

    def spots_of(self, rank: int) -> RankSpots | None:
        return next((each for each in self.spots if each.rank == rank), None)
