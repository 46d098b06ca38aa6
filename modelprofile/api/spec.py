"""What a user asks for."""

from typing import Annotated, Literal

from pydantic import Field

from .base import Rule, Settings
from .pod import AbsolutePath, ObjectName, Pod, Volume, is_within
from .workload import Benchmark, Model, Profiler

Expose = Literal["PortForward", "ClusterIP", "NodePort", "LoadBalancer"]
Seconds = Annotated[int, Field(ge=1, le=366 * 86400)]


class Output(Settings):
    """Where results go. Without it, they go to the claim `<name>-results`, which the operator makes."""

    path: AbsolutePath
    """A folder inside one of the claims in volumes. Each run gets a folder of its own there."""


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
        Rule(
            "output.path must be inside the mountPath of a claim in volumes",
            "!has(self.output) || has(self.volumes) && self.volumes.exists(v, has(v.claimName) && "
            "(self.output.path + '/').startsWith(v.mountPath.endsWith('/') ? v.mountPath : v.mountPath + '/'))",
            lambda self: self.output is None or self.output_volume() is not None,
        ),
        Rule(
            "volumes must have different mountPaths",
            "!has(self.volumes) || self.volumes.all(a, self.volumes.exists_one(b, a.mountPath == b.mountPath))",
            lambda self: len({volume.mount_path for volume in self.volumes or ()}) == len(self.volumes or ()),
        ),
    )

    model: Model
    image: Annotated[str, Field(max_length=1024)] = ""
    """An image with python3 and torch to run the model in; the installation's runner image when empty."""
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] | None = None
    """When to pull the image."""
    gpus: int = Field(1, ge=0, le=64)
    """GPUs for the run; 0 profiles on the CPU."""
    gpu_resource: Annotated[str, Field(max_length=317, pattern=r"^[a-z0-9.-]+/[A-Za-z0-9._-]+$")] = "nvidia.com/gpu"
    """The resource that gpus counts, such as nvidia.com/mig-1g.10gb or amd.com/gpu."""
    volumes: Annotated[list[Volume], Field(max_length=16)] | None = None
    """Claims and ConfigMaps to mount."""
    output: Output | None = None
    profiler: Profiler = Field(default_factory=Profiler)
    benchmark: Benchmark = Field(default_factory=Benchmark)
    tensorboard: TensorBoard = Field(default_factory=TensorBoard)
    pod: Pod = Field(default_factory=Pod)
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

    def output_volume(self) -> Volume | None:
        """The innermost claim that holds output.path."""
        path = self.output.path if self.output else ""
        claims = [volume for volume in self.volumes or () if volume.claim_name and is_within(path, volume.mount_path)]
        return max(claims, key=lambda volume: len(volume.mount_path), default=None)
