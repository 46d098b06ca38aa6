"""What the operator reports."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from .base import Record

Name = Annotated[str, Field(max_length=253)]
Amount = Annotated[float, Field(ge=0, le=1e15)]


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class Reason(StrEnum):
    STARTING = "Starting"
    PROFILING = "Profiling"
    COMPLETED = "Completed"
    SUSPENDED = "Suspended"
    QUEUED = "Queued"
    UNSCHEDULABLE = "Unschedulable"
    IMAGE_PULL_FAILED = "ImagePullFailed"
    VOLUME_UNAVAILABLE = "VolumeUnavailable"
    POD_REJECTED = "PodRejected"
    INVALID_SPEC = "InvalidSpec"
    NAME_CONFLICT = "NameConflict"
    MODEL_NOT_FOUND = "ModelNotFound"
    MODEL_LOAD_FAILED = "ModelLoadFailed"
    INVALID_INPUT = "InvalidInput"
    WORKLOAD_FAILED = "WorkloadFailed"
    OUTPUT_NOT_WRITABLE = "OutputNotWritable"
    GPU_UNAVAILABLE = "GpuUnavailable"
    KERNELS_MISSING = "KernelsMissing"
    GPU_OUT_OF_MEMORY = "GpuOutOfMemory"
    OOM_KILLED = "OOMKilled"
    TIMED_OUT = "TimedOut"
    HUNG = "Hung"
    TARGET_NOT_FOUND = "TargetNotFound"
    TARGET_NOT_TRACEABLE = "TargetNotTraceable"
    TARGET_UNREACHABLE = "TargetUnreachable"
    JOB_DELETED = "JobDeleted"
    PUBLISH_FAILED = "PublishFailed"
    BUDGET_EXCEEDED = "BudgetExceeded"
    NO_BASELINE = "NoBaseline"
    BASELINE_PENDING = "BaselinePending"
    BASELINE_UNUSABLE = "BaselineUnusable"


class TopFinding(Record):
    """One of the costliest findings."""

    id: Name
    """What is wrong."""
    step_percent: Amount | None = None
    """The share of the time that its fix could save."""
    fix: Annotated[str, Field(max_length=1024)]
    """What to change."""


class TopOperator(Record):
    """One of the costliest operators."""

    name: Name
    """The operator."""
    percent: Amount
    """Its share of the steps' GPU time or, without a GPU, of all operators' self time."""


class Timing(Record):
    """The figures that a slowdown is judged by."""

    hardware: Name | None = None
    """The device, and how many GPUs or threads; a baseline's must be the same."""
    workload: Name | None = None
    """Mode and inputs; a baseline's must be the same, unless its arguments are."""
    arguments: Name | None = None
    """A digest of a script's command without its paths."""
    batch_size: Annotated[int, Field(ge=0, le=10**15)] | None = None
    """Samples in a call, or in one rank's step."""
    latency_p50_ms: Amount | None = None
    """Median time of one call, without the profiler."""
    latency_mean_ms: Amount | None = None
    """Mean time of the same, with its stalls."""
    throughput: Amount | None = None
    """Samples a second, without the profiler."""
    spread_percent: Amount | None = None
    """How far the median moved between parts of the benchmark."""
    mean_error_percent: Amount | None = None
    """The standard error of the mean."""
    steady: bool | None = None
    """False when timings were still drifting as they were measured."""

    def timing(self) -> "Timing":
        return Timing(**{name: getattr(self, name) for name in Timing.model_fields})


class Summary(Timing):
    """The main results; report.json has the rest. What was not measured is absent."""

    device: Name | None = None
    """What the model ran on."""
    traced: bool | None = None
    """True for a target, whose latency is that of traced steps. Tracing slows them."""
    latency_p99_ms: Amount | None = None
    """99th percentile of one call's time, from 100 calls."""
    handover_us: Annotated[list[Amount], Field(max_length=2)] | None = None
    """Only of runs by 0.1.0: how long CPU threads took to pass data on."""
    one_thread_ms: Amount | None = None
    """Only of runs by 0.1.0: the median time of a call on one thread."""
    torch_version: Name | None = None
    """What the model ran under."""
    gpu_busy_percent: Amount | None = None
    """The share of a step in which the GPU did any work."""
    flops_utilisation_percent: Amount | None = None
    """MFU: the FLOPs of products, convolutions and attention, as a share of what the device could do in a step."""
    step_floor_ms: Amount | None = None
    """How long a step's modelled operators would take at the device's peaks."""
    modelled_percent: Amount | None = None
    """The share of compute time whose FLOPs and bytes are known, and which the floor covers."""
    peak_memory_mi_b: Amount | None = None
    """Peak memory: tensors on a GPU, the whole process on a CPU."""
    bottleneck: Name | None = None
    """The first finding; without one, Compute, or Compiling or Inconclusive when much of the time is not that."""
    speedup: Amount | None = None
    """Of the best setting that tuning found."""
    best_setting: Name | None = None
    """That setting; report.json has its code."""
    findings: Annotated[list[TopFinding], Field(max_length=3)] = []
    """The costliest findings."""
    operators: Annotated[list[TopOperator], Field(max_length=3)] = []
    """The costliest operators."""


class BaselineRun(Record):
    """The result that a run is compared with."""

    name: Name
    """NAME@RUN, or a results folder."""
    folder: Name | None = None
    """Its folder's name, where that is in the profile's own output."""
    timing: Timing


class Condition(Record):
    """One aspect of the profile's state, following kstatus."""

    type: str
    """Ready, Reconciling, Stalled, TensorBoardReady or WithinBudget."""
    status: Literal["True", "False"]
    """Whether it holds."""
    reason: str
    """Why, in one word."""
    message: str
    """Why, in a sentence."""
    observed_generation: int
    """The generation that it describes."""
    last_transition_time: datetime
    """When its status last changed."""


class Instance(Record):
    """A pod of the current run."""

    name: str
    """The pod's name."""
    state: str
    """The pod's phase, or Terminating."""
    restarts: int
    """Container restarts."""
    node: str | None = None
    """The node that it was given."""


class Run(Record):
    """What the operator remembers in order never to repeat a run."""

    number: int
    """Counts this profile's runs."""
    fingerprint: str
    """Digest of the fields whose change starts a new run."""
    timeouts: list[int]
    """The start and running limits that applied, in seconds."""
    retention: str | None = None
    """Digest of the fields by which its Job removes older runs."""
    gpus: int = 0
    """GPUs that it asks for, on all nodes together."""
    disruptions: int | None = None
    """How many runs before this one were evicted or preempted, one after the other."""
    job_uid: str | None = None
    """The one Job that may start it."""
    queue: str | None = None
    """The queue that Kueue chose for a run without queueName."""
    retry_at: datetime | None = None
    """When a run that gave its node back is tried again."""
    forbidden: bool | None = None
    """True when something outside the spec, such as the chart's policy, refused the run. It starts once that ends."""
    pending_since: datetime | None = None
    """When the run last began to wait."""
    headline: str | None = None
    """The message of a run that completed, for when it is within budget again."""
    tools_image: str | None = None
    """An image that `kubectl modelprofile pull` can read the claim with."""
    pull_secrets: list[str] | None = None
    """That image's pull secrets."""
    baseline: BaselineRun | None = Field(None, description="Another profile's or a stored result, as it was taken.")
    baseline_source: str | None = None
    """Digest of the budget.baseline that it was taken for."""
    repeats: int | None = None
    """The run that was over budget, and that this one measures once more."""
    scheduled_time: datetime | None = None
    """When the schedule last started a run."""
    rerun: str | None = None
    """Digest of the last value of the annotation modelprofile.dev/rerun that a run has answered."""


class PastRun(Record):
    """A run that has finished."""

    number: int
    """Its place among this profile's runs; `NAME@NUMBER` names it on the command line."""
    phase: Phase
    """How it was last judged."""
    reason: str
    """Why."""
    completion_time: datetime
    """When it ended."""
    results_claim: str | None = None
    """The claim that holds its results."""
    results_sub_path: str | None = None
    """Its results folder within that claim."""
    results_path: str | None = None
    """Its results folder, as its pod saw it."""
    summary: Summary | None = None

    @property
    def folder(self) -> str | None:
        return self.results_path.rpartition("/")[2] if self.results_path else None


class Status(Record):
    """The state and result of the latest run."""

    observed_generation: int = -1
    """The generation of the spec that this status describes."""
    phase: Phase | None = None
    """Pending, Running, Succeeded or Failed."""
    reason: str | None = None
    """Why, in one word."""
    message: str | None = None
    """What happened and what to change."""
    conditions: list[Condition] | None = Field(
        None, json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )
    """Ready, and Reconciling or Stalled while they hold."""
    job_name: str | None = None
    """The run's Job."""
    instances: list[Instance] | None = None
    """The run's pods."""
    start_time: datetime | None = None
    """When the run's pod began to work."""
    completion_time: datetime | None = None
    """When the run ended."""
    duration: str | None = None
    """From startTime to completionTime."""
    results_claim: str | None = None
    """The claim that holds the results."""
    results_sub_path: str | None = None
    """The run's results folder within that claim."""
    results_path: str | None = None
    """The run's results folder, as the run's pod saw it."""
    summary: Summary | None = None
    run: Run | None = None
    history: list[PastRun] | None = None
    """The last ten runs that finished, the newest first."""
    last_passing: PastRun | None = Field(None, description="The latest run before the current one that succeeded.")
    baseline: PastRun | None = Field(None, description="This profile's own baseline: the default, or baseline.run.")
    next_run_time: datetime | None = None
    """When the schedule starts the next run; absent while one is in progress or suspended."""

    @property
    def finished(self) -> bool:
        """The run is over; its phase may still wait for a baseline."""
        return self.completion_time is not None
