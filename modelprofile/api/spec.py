"""What a user asks for."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .base import Rule, Settings, exactly_one_of, needs
from .budget import Budget
from .metadata import RULES_FOR_ALL_CHILDREN, Keyed, Labels
from .peaks import GivenPeaks
from .pod import PATH_STEP, ObjectName, Pod, PullPolicy, Volume, is_within
from .schedule import Schedule, TimeZone
from .storage import URL_PATTERN, Storage, is_url
from .target import Target
from .workload import Benchmark, Model, Profiler, Script, Tuning

Expose = Literal["PortForward", "ClusterIP", "NodePort", "LoadBalancer"]
Seconds = Annotated[int, Field(ge=1, le=366 * 86400)]


def within_claim(volume: Volume, path: str) -> str:
    """Of a path below the volume's mountPath."""
    return str(PurePosixPath(volume.sub_path or "", PurePosixPath(path).relative_to(volume.mount_path)))


class Output(Settings):
    """Where results go. Without it, they go to the claim `<name>-results`, which the operator makes."""

    path: Annotated[str, Field(max_length=1024, pattern=rf"^({URL_PATTERN}|{PATH_STEP})({PATH_STEP})*/?$")]
    """A folder inside one of the claims in volumes, or an s3://, gs:// or az:// URL. Each run gets a folder there."""


class TensorBoard(Settings):
    """A TensorBoard on the results. Changing it never repeats a run."""

    enabled: bool = False
    """Serve the results at the Service `<name>-tensorboard`, once a run has finished."""
    expose: Expose = "PortForward"
    """Who can connect. TensorBoard has no login, so PortForward admits only `kubectl port-forward`."""
    stop_after_seconds: int = Field(86400, ge=0, le=366 * 86400)
    """Stop TensorBoard this long after the last run ended; 0 keeps it running."""


class Spec(Settings):
    """What to profile, where, and where the results go."""

    rules = (
        exactly_one_of("model", "script", "target"),
        Rule(
            "a target is traced by one pod, so remove nodes",
            "!has(self.target) || self.nodes == 1",
            lambda self: self.target is None or self.nodes == 1,
        ),
        Rule(
            "profiler.withStack would hold up a target's Python threads, so remove it",
            "!has(self.target) || !self.profiler.withStack",
            lambda self: self.target is None or not self.profiler.with_stack,
        ),
        needs("time_zone", "schedule"),
        Rule(
            "tuning needs a model, on one node",
            "!self.tuning.enabled || has(self.model) && self.nodes == 1",
            lambda self: not self.tuning.enabled or (self.model is not None and self.nodes == 1),
        ),
        Rule(
            "benchmark.concurrency needs a model in mode Inference",
            "self.benchmark.concurrency == 1 || has(self.model) && self.model.mode == 'Inference'",
            lambda self: self.benchmark.concurrency == 1 or (self.model is not None and self.model.mode == "Inference"),
        ),
        Rule(
            "output.path must be inside the mountPath of a claim in volumes, or be a URL",
            "!has(self.output) || !self.output.path.startsWith('/') || "
            "has(self.volumes) && self.volumes.exists(v, has(v.claimName) && "
            "(self.output.path + '/').startsWith(v.mountPath.endsWith('/') ? v.mountPath : v.mountPath + '/'))",
            lambda self: self.output is None or is_url(self.output.path) or self.output_volume() is not None,
        ),
        Rule(
            "volumes must have different mountPaths",
            "!has(self.volumes) || self.volumes.all(a, self.volumes.exists_one(b, a.mountPath == b.mountPath))",
            lambda self: len({volume.mount_path for volume in self.volumes or ()}) == len(self.volumes or ()),
        ),
        *RULES_FOR_ALL_CHILDREN,
    )

    model: Model | None = None
    script: Script | None = None
    target: Target | None = None
    image: Annotated[str, Field(max_length=1024)] = ""
    """An image with python3 and torch to run the model in; the installation's runner image when empty."""
    image_pull_policy: PullPolicy | None = None
    """When to pull the image."""
    gpus: int = Field(1, ge=0, le=64)
    """GPUs on each node; 0 profiles on the CPU. A run with a target asks for none, whatever this says."""
    nodes: int = Field(1, ge=1, le=256)
    """Pods to run, each with that many GPUs. Several need ReadWriteMany claims or object storage."""
    gpu_resource: Annotated[str, Field(max_length=317, pattern=r"^[a-z0-9.-]+/[A-Za-z0-9._-]+$")] = "nvidia.com/gpu"
    """The resource that gpus counts, such as nvidia.com/mig-1g.10gb or amd.com/gpu."""
    volumes: Annotated[list[Volume], Field(max_length=16)] | None = None
    """Claims, ConfigMaps, Secrets and empty folders to mount."""
    output: Output | None = None
    storage: Storage | None = None
    profiler: Profiler = Field(default_factory=Profiler)
    benchmark: Benchmark = Field(default_factory=Benchmark)
    tuning: Tuning = Field(default_factory=Tuning)
    peaks: GivenPeaks | None = None
    budget: Budget | None = None
    tensorboard: TensorBoard = Field(default_factory=TensorBoard)
    pod: Pod = Field(default_factory=Pod)
    labels: Labels | None = None
    """Labels for every object that is made for this profile. Changing them never repeats a run."""
    annotations: Keyed | None = None
    """Annotations for the same objects."""
    queue_name: Annotated[ObjectName, Field(max_length=63)] | None = None
    """A Kueue LocalQueue that decides when the run starts."""
    suspend: bool = False
    """Hold the run back, or stop it if it is in progress; it starts afresh when resumed."""
    start_timeout_seconds: Seconds = 86400
    """How long the run may stay Pending."""
    timeout_seconds: Seconds = 3600
    """How long the workload may run."""
    run_id: Annotated[str, Field(max_length=253)] = ""
    """Any text; change it to run again."""
    schedule: Schedule | None = None
    """Run again at these times, written as for cron: `0 3 * * *` is every night at three."""
    time_zone: TimeZone | None = None
    """The schedule's time zone, such as Europe/Berlin; UTC when absent."""
    keep_last: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """Each run removes this profile's older results folders beyond this many, but never its baseline. Absent keeps
    every run."""

    @model_validator(mode="after")
    def _target_has_its_own_gpus(self) -> Self:
        if self.target:  # The CRD's default cannot depend on another field.
            self.gpus = 0
        return self

    @property
    def is_repeatable(self) -> bool:
        """Unasked. A script that runs to its end is the user's real job, with all its cost and effects."""
        return not (self.script and self.script.run_to_end)

    def tolerations(self) -> list[dict[str, Any]]:
        """For the run, and for pods that read its results: their claim may be usable only on the run's node."""
        # Nodes with MIG resources carry the whole GPU's taint.
        taints = [self.gpu_resource, *(["nvidia.com/gpu"] if self.gpu_resource.startswith("nvidia.com/mig-") else [])]
        own = [{"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in taints if self.gpus]
        return own + [toleration.to_dict() for toleration in self.pod.tolerations or ()]

    def output_volume(self) -> Volume | None:
        """The innermost claim that holds output.path."""
        path = self.output.path if self.output else ""
        claims = [volume for volume in self.volumes or () if volume.claim_name and is_within(path, volume.mount_path)]
        return max(claims, key=lambda volume: len(volume.mount_path), default=None)
