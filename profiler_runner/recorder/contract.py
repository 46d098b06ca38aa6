"""Everything that passes between prepare, the recorder's processes and publish.

The recorder cannot import the API, so the classes that mirror it repeat its field names; a test holds the two together.
What the fields mean is said there.
"""

from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, Literal, NamedTuple

# What to record.


@dataclass
class Input:
    name: str | None = None
    part_of: str | None = None
    keyword: bool | None = None
    dtype: str | None = None
    shape: list[int] | None = None
    min: float | None = None
    max: float | None = None
    file: str | None = None
    key: str | None = None


@dataclass
class Generation:
    new_tokens: int


@dataclass
class Model:
    """With every file found, and Arena's config read."""

    mode: Literal["Inference", "Training"] = "Inference"
    path: str | None = None
    factory: str | None = None
    kwargs: dict[str, Any] | None = None
    weights: str | None = None
    hugging_face: str | None = None
    sequence_length: int | None = None
    generate: Generation | None = None
    inputs: list[Input] | None = None
    batch_size: int | None = None
    optimizer: Literal["SGD", "AdamW"] | None = None
    precision: Literal["tf32", "bfloat16", "float16"] | None = None


@dataclass
class Script:
    command: list[str]
    working_dir: str | None
    launcher: Literal["None", "Torchrun"]
    steps: Literal["Auto", "Optimizer", "Forward", "Window"]
    run_to_end: bool
    batch_size: int | None
    hang_seconds: int


@dataclass
class Target:
    seconds: float
    restarted_children: bool = False


@dataclass
class Profiler:
    wait: int
    warmup: int
    active: int
    repeat: int
    record_shapes: bool
    profile_memory: bool
    with_stack: bool


@dataclass
class Benchmark:
    duration_seconds: float | None = None
    requests: int | None = None
    concurrency: int = 1


Goal = Literal["Latency", "Throughput"]


@dataclass
class Tuning:
    enabled: bool
    goal: Goal
    batch_sizes: list[int]
    time_limit_seconds: int
    tolerance: float


@dataclass
class Budget:
    max_latency_p50_ms: float | None = None
    max_latency_p99_ms: float | None = None
    min_throughput: float | None = None
    max_memory_mi_b: float | None = None


@dataclass
class Plan:
    workload: Model | Script | Target
    profiler: Profiler
    benchmark: Benchmark
    tuning: Tuning
    budget: Budget | None
    base: str
    gpus: int
    nodes: int
    node: int
    first_node_address: str
    is_local: bool
    timeout_seconds: int
    takes_turns: bool = False

    @property
    def model(self) -> Model:
        assert isinstance(self.workload, Model)
        return self.workload

    @property
    def script(self) -> Script:
        assert isinstance(self.workload, Script)
        return self.workload

    @property
    def target(self) -> Target:
        assert isinstance(self.workload, Target)
        return self.workload


# What each process recorded.


class Reason(str, Enum):
    INVALID_SPEC = "InvalidSpec"
    MODEL_LOAD_FAILED = "ModelLoadFailed"
    INVALID_INPUT = "InvalidInput"
    WORKLOAD_FAILED = "WorkloadFailed"
    GPU_UNAVAILABLE = "GpuUnavailable"
    GPU_OUT_OF_MEMORY = "GpuOutOfMemory"
    OOM_KILLED = "OOMKilled"
    TIMED_OUT = "TimedOut"
    HUNG = "Hung"
    TARGET_NOT_TRACEABLE = "TargetNotTraceable"
    TARGET_UNREACHABLE = "TargetUnreachable"
    PUBLISH_FAILED = "PublishFailed"


@dataclass
class Failure:
    reason: Reason
    message: str


StepSource = Literal["Calls", "Optimizer", "Forward", "Window", "OwnProfiler"]


@dataclass
class Peaks:
    float32_tflops: float | None = None
    tfloat32_tflops: float | None = None
    float16_tflops: float | None = None
    bfloat16_tflops: float | None = None
    memory_gb_per_second: float | None = None


@dataclass
class Environment:
    device: str
    gpus: int
    torch_version: str
    threads: int
    step_source: StepSource
    counted: str | None = None
    workload: str | None = None
    arguments: str | None = None
    peaks: Peaks | None = None


@dataclass
class Latency:
    p50: float
    p90: float | None
    p95: float | None
    p99: float | None
    min: float
    max: float
    mean: float


@dataclass
class TrainingPhases:
    forward_ms: float
    backward_ms: float
    optimizer_ms: float


@dataclass
class GenerationResult:
    new_tokens: int
    time_to_first_token_ms: float
    tokens_per_second: float


@dataclass
class LoaderStarts:
    stall_ms: float
    repeats: int
    batches_per_epoch: int | None


@dataclass
class BenchmarkResult:
    latency_ms: Latency
    calls: int
    warmup_calls: int
    stable: bool
    spread_percent: float | None = None
    throughput: float | None = None
    batch_size: int | None = None
    concurrency: int = 1
    first_call_ms: float | None = None
    peak_memory_mi_b: float | None = None
    mean_error_percent: float | None = None
    p99_error_percent: float | None = None
    training: TrainingPhases | None = None
    generation: GenerationResult | None = None
    loader_starts: LoaderStarts | None = None


@dataclass(frozen=True)
class Place:
    function: str
    file: str
    line: int
    origin: Literal["User", "Library", "Torch", "Python"]


@dataclass
class CpuWait:
    share: float
    cores: int
    threads: int
    load_average: float


@dataclass
class ResidentMemory:
    weights_bytes: int
    gradients_bytes: int
    optimizer_state_bytes: int


@dataclass
class Padding:
    place: Place | None
    batches: int = 0
    positions: int = 0
    positions_to_longest: int = 0
    tokens: int = 0


@dataclass
class CompiledFunction:
    place: Place
    recompiles: int = 0
    failed_guard: str | None = None
    hit_limit: bool = False


@dataclass
class GraphBreak:
    place: Place
    reason: str


@dataclass
class Compiling:
    functions: list[CompiledFunction] = field(default_factory=list)
    graph_breaks: list[GraphBreak] = field(default_factory=list)


@dataclass
class Holder:
    name: str
    place: Place
    entries: int
    has_graph: bool


@dataclass
class Recording:
    """What one process has got so far, saved after each stage so that a crash loses none of it."""

    worker: str
    rank: int
    local_ranks: int
    pid: int
    environment: Environment | None = None
    gpu_ids: list[str] = field(default_factory=list)
    benchmark: BenchmarkResult | None = None
    """Of a model. A script's comes from its step log."""
    marks: list[tuple[float, int]] = field(default_factory=list)
    """Times since 1970 at which some of the benchmark's steps began, and at which the last one ended."""
    cpu_wait: CpuWait | None = None
    resident_memory: ResidentMemory | None = None
    notes: list[str] = field(default_factory=list)
    arithmetic_share: float | None = None
    """Of a step, in which the GPU worked or, on a CPU, products and convolutions ran. Only for tuning."""
    failure: Failure | None = None
    failed_at: float | None = None
    complete: bool = False
    # Only of a script.
    is_traced: bool = False
    awaits_stop: bool = False
    stepping_thread: int | None = None
    loader_pids: list[int] = field(default_factory=list)
    loader_starts: LoaderStarts | None = None
    other_optimizers: list[str] = field(default_factory=list)
    padding: Padding | None = None
    compiling: Compiling | None = None
    holder: Holder | None = None
    host_limit_mib: float | None = None
    gpu_limit_mib: float | None = None


class Phase(IntEnum):
    WARM_UP = 0
    TIMED = 1
    TRACED = 2
    AFTER_TRACING = 3


MOST_STEPS = 2_000_000
"""A step log ends here."""


class StepRow(NamedTuple):
    """One step of a script, stored as doubles. NaN is a figure that was not read at this step."""

    seconds: float
    """On the GPU, where there is one."""
    ended_at: float
    """Since 1970, on the host."""
    phase: int
    compiling_seconds: float
    loader_seconds: float
    """In which the stepping thread waited for batches."""
    loaded_samples: int
    input_rows: int
    """The first dimension of the model's input; 0 where it was not looked at."""
    backward_passes: int
    other_optimizers: int
    """A bit for each of Recording.other_optimizers that stepped."""
    host_mib: float
    heap_mib: float
    gpu_mib: float
    peak_mib: float


@dataclass
class Collective:
    group: str
    operation: str
    number: int
    is_done: bool


@dataclass
class Standstill:
    pid: int
    rank: int | None
    ranks: int
    steps: int
    seconds: float
    stack: list[Place]
    """The innermost first."""
    collectives: list[Collective]


# What the supervisor saw.


@dataclass
class Exit:
    code: int
    started_at: float | None = None
    ended_at: float | None = None
    was_stopped: bool = False
    interrupted: bool = False
    failure: Failure | None = None
    """One that only the supervisor can know of, such as a timeout."""
    shortfall: str | None = None
    """Why the run gave no result, for when no process has recorded a failure that says it better."""
    notes: list[str] = field(default_factory=list)
    traced_only: bool = False


@dataclass
class StackSamples:
    places: list[Place]
    stacks: list[list[int]]
    """Numbers of places, the outermost first."""
    times: list[float]
    seconds: list[float]
    """The time that each sample stands for."""
    stack_numbers: list[int]


@dataclass
class ProcessUse:
    pid: int
    owner: Literal["Ours", "Other", "Unknown"] = "Unknown"
    memory_mi_b: float | None = None
    sm_percent: float | None = None
    memory_percent: float | None = None
    encoder_percent: float | None = None
    decoder_percent: float | None = None


@dataclass
class GpuSample:
    time: float
    utilisation_percent: float | None
    memory_mi_b: float | None
    power_watts: float | None
    energy_joules: float | None
    sm_clock_mhz: float | None
    memory_clock_mhz: float | None
    throttle_reasons: list[str] | None
    processes: list[ProcessUse]


@dataclass
class SampledGpu:
    index: int
    id: str | None
    name: str | None
    max_sm_clock_mhz: float | None
    power_limit_watts: float | None
    default_power_limit_watts: float | None
    samples: list[GpuSample] = field(default_factory=list)


@dataclass
class CpuCounters:
    """Of the container's CPU limit, since it started."""

    time: float
    periods: int
    throttled_periods: int
    throttled_seconds: float


@dataclass
class HardwareSamples:
    gpus: list[SampledGpu]
    cpu: list[CpuCounters]


# What tuning found.


@dataclass
class Candidate:
    name: str
    batch_size: int
    verdict: str = ""
    speedup: float | None = None
    speedup_interval: tuple[float, float] | None = None
    original_p50_ms: float | None = None
    original_throughput: float | None = None
    outputs_match: bool | None = None
    output_error: float | None = None
    top_class_agreement: float | None = None
    samples_compared: int | None = None
    latency_p50_ms: float | None = None
    latency_p99_ms: float | None = None
    throughput: float | None = None
    peak_memory_mi_b: float | None = None
    code: str | None = None
    usage: str | None = None


@dataclass
class TuningResult:
    goal: Goal
    tolerance: float
    candidates: list[Candidate]
    best: Candidate | None
    confirmed: bool
    not_tried: list[str]
    out_of_time: list[str]
    stopped_by: str | None
