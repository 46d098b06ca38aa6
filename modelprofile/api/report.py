"""report.json. It is stored data: add fields freely, but rename or remove one only with a new formatVersion."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from .base import Record
from .hardware import Hardware
from .peaks import Peaks
from .status import BaselineRun, Reason
from .tuning import TuningResult
from .watch import Watch, WatchedSteps

REPORT_FILE = "report.json"
PAGE_FILE = "report.html"
STEPS_FILE = "steps.csv"
RANKS_FILE = "ranks.csv"
RANKS_FOLDER = "ranks"
"""Holds each rank's tables, for a job so large that report.json has only those of a few."""
LOG_FILE = "workload.log"
GPU_SAMPLES_FILE = "gpu-samples.csv"
TUNED_FOLDER = "tuned"
"""Holds the best setting that tuning found: tuned.py, and its model file or a trace."""
AGAINST_FOLDER = "against"
"""Holds the report of what the run was timed in turns with."""
TRACES_FOLDER = "traces"
"""Holds the traces as torch wrote them."""
TENSORBOARD_SUFFIX = ".pt.trace.json.gz"
TYPICAL = "typical"

Confidence = Literal["High", "Medium", "Low"]
Bound = Literal["Compute", "Memory", "Latency"]
PhaseName = Literal["Prefill", "Decode", "Mixed"]
StepSource = Literal["ProfilerStep", "Optimizer", "vLLM", "SGLang"]
TrackKind = Literal["GPU", "Idle", "Thread"]
PART_LABELS = {
    "compute_us": "Compute",
    "copies_us": "Copies",
    "communication_us": "Communication",
    "overlap_us": "Overlap",
    "data_loader_us": "Data loader",
    "host_work_us": "Host work",
    "launch_gaps_us": "Launch gaps",
    "synchronisation_us": "Synchronisation",
    "compiling_us": "Compiling",
}


class Breakdown(Record):
    """Where time went. The parts do not overlap, and add up to the elapsed time."""

    compute_us: float
    """Only kernels ran; without a GPU, only operators."""
    copies_us: float | None = None
    """Only copies and memsets ran."""
    communication_us: float
    """Only collectives ran."""
    overlap_us: float
    """At least two of those three ran."""
    data_loader_us: float
    """Nothing ran, and the host waited for a batch."""
    host_work_us: float
    """Nothing ran, for longer than a launch takes."""
    launch_gaps_us: float | None = None
    """The GPU was briefly idle between launches."""
    synchronisation_us: float | None = None
    """The GPU was idle because the host had waited for it instead of queueing more work."""
    compiling_us: float | None = None
    """torch.compile was compiling; absent when the trace shows none."""

    def parts(self) -> dict[str, float]:
        """The measured parts, by the names that people see."""
        return {label: time for name, label in PART_LABELS.items() if (time := getattr(self, name)) is not None}


class Step(Record):
    step: int
    start_us: float
    """Of elapsedUs, from the start of the trace."""
    duration_us: float
    """The step as the host saw it."""
    elapsed_us: float
    """From the end of the GPU work before it to the end of its own; equal to durationUs without a GPU."""
    breakdown: Breakdown
    phase: PhaseName | None = None


class Phase(Record):
    """An inference server's steps of one kind, together."""

    name: PhaseName
    steps: int
    elapsed_us: float
    breakdown: Breakdown


class Cost(Record):
    name: str
    calls: int
    self_cpu_us: float
    self_gpu_us: float | None = None


class Portion(Record):
    """Part of an operator's self time: on the GPU where there is one, else on the CPU."""

    name: str
    time_us: float


class Operator(Cost):
    label: bool | None = None
    """True for a record_function label, which marks time and computes nothing."""
    shapes: str | None = None
    total_cpu_us: float
    total_gpu_us: float | None = None
    tflops: float | None = None
    """Achieved TFLOP/s, for matrix products, convolutions and attention."""
    flops: float | None = None
    """Of all its modelled calls. In a chain of wrappers, only the operator that has the time has them."""
    bytes: float | None = None
    """The least that those calls must read and write."""
    modelled_us: float | None = None
    """The time of those calls."""
    gb_per_second: float | None = None
    bound: Bound | None = None
    roof_share: float | None = None
    """Their floor as a share of their time; 1 is at the hardware's limit."""
    kernels: list[Portion] | None = None
    modules: list[Portion] | None = None
    sources: list[Portion] | None = None


class Kernel(Record):
    name: str
    calls: int
    gpu_us: float
    tensor_cores: bool | None = None
    """Absent where the name does not tell."""


class Roofline(Record):
    """The steps' work against the device's limits. Figures are totals over the steps."""

    modelled_share: float
    """Of compute time, that of operators whose FLOPs and bytes are known."""
    matrix_flops: float
    """Of products, convolutions and attention."""
    bytes: float
    peaks: Peaks | None = None
    """Those that were used."""
    peaks_source: str | None = None
    floor_us: float | None = None
    """How long the modelled operators would take at the peaks; absent when under half of the time is modelled."""
    flops_utilisation: float | None = None
    """MFU, from 0 to 1; absent when much of the time may be in products that could not be counted."""
    exceeds_peaks: bool | None = None
    """True when the steps did more than the peaks allow. Those are then wrong, and the two figures above absent."""


class IdleStretch(Record):
    start_us: float
    duration_us: float
    step: int | None = None
    cause: str
    """The part of the breakdown that has most of it."""
    host: str | None = None
    """The innermost operator, label or runtime call that lasted for most of it."""
    function: str | None = None
    """The same among the user's Python functions."""
    after: str | None = None
    """The last operator that began before it."""


class Collective(Record):
    """The calls of one collective with one size."""

    name: str
    calls: int
    bytes: int | None = None
    """Of one call."""
    group_size: int | None = None
    time_us: float
    transfer_us: float | None = None
    """The time of the rank that arrived last, call by call; needs the traces of the whole group."""
    wait_us: float | None = None
    """The rest: waiting for that rank."""
    bus_gb_per_second: float | None = None
    """As nccl-tests defines it; over transferUs where that is known, else over timeUs."""


class Device(Record):
    id: int
    name: str | None = None
    busy_us: float
    """Within the steps."""
    busy_share: float


class Allocation(Record):
    operator: str | None = None
    bytes: int
    """Of one."""
    count: int


class PeakContents(Record):
    """What the traced steps had allocated and not yet freed, by the pass that allocated it."""

    activations_bytes: int
    gradients_bytes: int
    optimizer_bytes: int
    largest: list[Allocation]


class ResidentMemory(Record):
    """Tensors on the device that outlast the traced steps, and so are in no allocation of theirs."""

    weights_bytes: int
    gradients_bytes: int
    optimizer_state_bytes: int


class Memory(Record):
    device: str
    peak_allocated_bytes: int
    """On the CPU, only what was allocated while tracing."""
    peak_reserved_bytes: int | None = None
    capacity_bytes: int | None = None
    times_us: list[float]
    allocated_bytes: list[int]
    """The highest value from each of timesUs to the next."""
    at_peak: PeakContents | None = None


class Lane(Record):
    """Activity of one kind through the trace."""

    name: str
    busy_share: list[float]
    """For each of equal slices of the worker's traced time."""


class Track(Record):
    """The longest events of a GPU or a thread, or the longest idle stretches."""

    name: str
    kind: TrackKind
    count: int
    """Of all its events, kept or not."""
    names: list[str]
    events: list[tuple[int, float, float, int]]
    """Name, start, duration and the operator that launched it or -1, the longest first. Names are places in `names`."""


class Worker(Record):
    name: str
    rank: int
    gpu_busy_us: float | None
    """Union of all kernels, copies and memsets; null without GPU data."""
    started_at: float | None = None
    """The start of the trace, in seconds since 1970."""
    traced_us: float
    cut_short: bool = False
    lost_events: int | None = None
    kernels_missing: bool | None = None
    """True when the trace lacks GPU work that was done."""
    step_source: StepSource | None = None
    shown_as: str | None = None
    """In a large job, why this rank has its tables here. The others have theirs in the folder ranks/."""
    elapsed_us: float
    """Of all steps together, or of the whole trace when it marks none."""
    breakdown: Breakdown
    tensor_core_share: float | None = None
    """Of kernel time, collectives aside; absent when the names of over a tenth of it do not tell."""
    outside_steps_us: float | None = None
    """GPU work, or without a GPU operator time, that belongs to no step. The tables leave it out."""
    roofline: Roofline | None = None
    phases: list[Phase] = Field(default_factory=list)
    idle_stretches: list[IdleStretch] = Field(default_factory=list)
    collectives: list[Collective] = Field(default_factory=list)
    steps: list[Step]
    operators: list[Operator]
    operators_by_shape: list[Operator]
    modules: list[Cost]
    source_lines: list[Cost]
    kernels: list[Kernel]
    devices: list[Device]
    memory: list[Memory]
    timeline: list[Lane]
    tracks: list[Track] = Field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        return not (self.cut_short or self.lost_events or self.kernels_missing)

    @model_serializer(mode="wrap")
    def _keep_null_gpu_busy(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {"name": self.name, "rank": self.rank, "gpuBusyUs": None, **serialize(self)}


class Finding(Record):
    id: str
    step_share: float | None = None
    """The share of the time that its fix could save, from 0 to 1; absent where the cost is not time."""
    confidence: Confidence
    evidence: str
    fix: str
    ranks: list[int] = []


class Latency(Record):
    p50: float
    p90: float | None = None
    """From 10 calls; p95 from 20, and p99 from 100."""
    p95: float | None = None
    p99: float | None = None
    min: float
    max: float
    mean: float


class TrainingPhases(Record):
    """Medians with the device synchronised after each, so they can add up to more than a step."""

    forward_ms: float
    backward_ms: float
    optimizer_ms: float


class GenerationResult(Record):
    new_tokens: int
    time_to_first_token_ms: float
    tokens_per_second: float
    """Generated tokens of the whole batch, over the whole call."""


class LoaderStarts(Record):
    """A script's DataLoader that starts new workers for each epoch."""

    stall_ms: float
    """From starting the workers to the first batch, plus stopping them."""
    repeats: int
    """Starts during the measured steps; 0 when only the first epoch's was seen."""
    batches_per_epoch: int | None = None


class BenchmarkResult(Record):
    """Of the lowest rank, but for throughput, which is of all ranks, and peak memory, which is the highest."""

    latency_ms: Latency
    spread_percent: float | None = None
    """Standard deviation of the medians of ten consecutive parts, as a share of p50."""
    mean_error_percent: float | None = None
    """Standard error of the mean, from the means of those parts."""
    p99_error_percent: float | None = None
    """Standard error of p99, from the calls that rank next to it."""
    handover_us: list[float] | None = None
    one_thread_ms: float | None = None
    """Only 0.1.0 measured these two: how long CPU threads took to pass data on, and a call on one thread."""
    throughput: float | None = None
    """Samples a second; of a script, over whole rounds of its stalls."""
    first_call_ms: float | None = None
    batch_size: int | None = None
    concurrency: int = 1
    training: TrainingPhases | None = None
    generation: GenerationResult | None = None
    loader_starts: LoaderStarts | None = None
    cost_per_million: float | None = None
    """Of samples, at tuning.pricePerHour."""
    calls: int
    warmup_calls: int
    stable: bool
    """False when timings were still drifting as they were measured."""
    peak_memory_mi_b: float | None = None
    profiler_overhead: float | None = None
    """How much longer the median traced step took than p50, as a share of p50."""

    @property
    def p99(self) -> float | None:
        """0.1.0 stored one however few the calls were."""
        return self.latency_ms.p99 if self.calls >= 100 else None


class Environment(Record):
    device: str
    gpus: int
    """How many the run was given, on all nodes together."""
    workload: str | None = None
    """Mode and inputs."""
    arguments: str | None = None
    """A digest of a script's command without its paths."""
    step_source: Literal["Calls", "Optimizer", "Forward", "Window", "OwnProfiler"] = "Calls"
    counted: str | None = None
    """The optimizer or module of a script whose calls are its steps."""
    torch_version: str
    threads: int
    peaks: Peaks | None = None
    """As measured on the device."""

    def has_inputs_of(self, other: "Environment") -> bool:
        return self.workload == other.workload or bool(self.arguments and self.arguments == other.arguments)


class Failure(Record):
    reason: Reason
    message: str


class BudgetResult(Record):
    """As it was judged when the run ended."""

    passed: bool
    reason: str
    message: str
    baseline: BaselineRun | None = None


class Origin(Record):
    """The run on a cluster that wrote a results folder."""

    namespace: str
    profile_uid: str
    number: int
    job: str


class Report(Record):
    format_version: Literal[1] = 1
    name: str
    created_at: datetime
    origin: Origin | None = None
    failure: Failure | None = None
    log_end: str | None = None
    """The last lines of workload.log, when the run failed."""
    budget: BudgetResult | None = None
    environment: Environment | None = None
    benchmark: BenchmarkResult | None = None
    traced_only: bool | None = None
    """True when running pods were traced from outside. The benchmark is then of the traced steps."""
    notes: list[str] = Field(default_factory=list)
    given_peaks: Peaks | None = None
    """From spec.peaks, or the flags of analyze."""
    watch: Watch | None = None
    resident_memory: ResidentMemory | None = None
    hardware: Hardware | None = None
    tuning: TuningResult | None = None
    findings: list[Finding] = Field(default_factory=list)
    workers: list[Worker] = Field(default_factory=list)

    @property
    def shown_workers(self) -> list[Worker]:
        """Those whose tables are here: all of them or, in a large job, the typical rank and then the odd ones."""
        shown = [worker for worker in self.workers if worker.shown_as]
        return sorted(shown, key=lambda worker: worker.shown_as != TYPICAL) or self.workers

    @property
    def representative_workers(self) -> list[Worker]:
        """Those whose tables speak for the job: all of them or, in a large job, the typical rank."""
        return [worker for worker in self.workers if worker.shown_as == TYPICAL] or self.workers

    @property
    def watched_steps(self) -> WatchedSteps | None:
        return self.watch.steps if self.watch else None

    @property
    def untraced_step_us(self) -> float | None:
        """Concurrent calls take longer than the single ones that were traced, and a script's own steps may differ."""
        if self.watched_steps:
            return self.watched_steps.usual_step_ms * 1000
        own_steps = self.traced_only or (self.environment and self.environment.step_source == "OwnProfiler")
        if self.benchmark and self.benchmark.concurrency == 1 and not own_steps:
            return self.benchmark.latency_ms.mean * 1000
        return None

    @property
    def device(self) -> str | None:
        if self.environment:
            return self.environment.device
        return next((device.name for worker in self.workers for device in worker.devices), None)
