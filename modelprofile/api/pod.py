"""The part of the spec that shapes a run's pod."""

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from .base import Rule, Settings, exactly_one_of, needs
from .children import PREPARE, PROFILE, PUBLISH
from .metadata import NO_OWN_ANNOTATIONS, NO_OWN_LABELS, NO_SECURITY_PROFILES, Keyed

RESERVED_ROOT = "/modelprofile"
"""Where our own volumes are mounted."""
_OWN_CONTAINERS = (PREPARE, PROFILE, PUBLISH)
# A pod's containers share 12 KiB for their termination messages, and a verdict needs a sixth of that.
MOST_INIT_CONTAINERS = 3

# A path component other than `.` and `..`; RE2, which the API server uses, has no lookahead.
_COMPONENT = r"([^/.][^/]*|\.[^/.][^/]*|\.\.[^/]+)"
_QUANTITY = r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$"

PATH_STEP = rf"/{_COMPONENT}"

AbsolutePath = Annotated[str, Field(max_length=1024, pattern=rf"^({PATH_STEP})+/?$")]
RelativePath = Annotated[str, Field(max_length=1024, pattern=rf"^{_COMPONENT}(/{_COMPONENT})*/?$")]
ObjectName = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
Id = Annotated[int, Field(ge=0, le=2**31 - 1)]
# Kubernetes' int-or-string would refuse `cpu: 0.5`, which a pod accepts.
Quantity = Annotated[
    Annotated[str, Field(pattern=_QUANTITY)] | Annotated[float, Field(ge=0, strict=True)],
    WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True, "pattern": _QUANTITY, "minimum": 0}),
]
PartName = Annotated[str, Field(max_length=63, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")]
PullPolicy = Literal["Always", "IfNotPresent", "Never"]


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


class EmptyDir(Settings):
    """A folder that starts empty, is always writable, and goes with the pod."""

    name: PartName | None = None
    """Volumes with the same name are one folder, mounted in several places."""
    medium: Literal["", "Memory"] | None = None
    """Memory keeps it in memory, where it counts towards the memory limit."""
    size_limit: Quantity | None = None
    """The most that it may hold."""


class Volume(Settings):
    """A claim, ConfigMap or Secret of the profile's namespace, or an empty folder, and where the run sees it."""

    rules = (
        exactly_one_of("claim_name", "config_map_name", "secret_name", "empty_dir"),
        Rule(
            f"mountPath must not be in {RESERVED_ROOT}",
            f"!(self.mountPath + '/').startsWith('{RESERVED_ROOT}/')",
            lambda self: not is_within(self.mount_path, RESERVED_ROOT),
        ),
    )

    claim_name: ObjectName | None = None
    """A PersistentVolumeClaim."""
    config_map_name: ObjectName | None = None
    """A ConfigMap, for small files such as a factory's code."""
    secret_name: ObjectName | None = None
    """A Secret, whose keys become files."""
    empty_dir: EmptyDir | None = None
    mount_path: AbsolutePath
    """Where the volume appears."""
    sub_path: RelativePath | None = None
    """Mount only this part of the volume."""
    read_only: bool = True
    """Whether the workload is kept from writing to this claim. Results are written to output.path either way."""

    @property
    def is_writable(self) -> bool:
        return self.empty_dir is not None or not self.read_only


class Resources(Settings):
    """Resources of the container that runs the model. Ask for GPUs with spec.gpus."""

    requests: dict[str, Quantity] | None = None
    """Amounts to reserve, by resource name."""
    limits: dict[str, Quantity] | None = None
    """Amounts not to exceed. A CPU limit also sets torch's thread count."""


class Toleration(Settings):
    """A node taint that the pod accepts, as in a Pod."""

    key: str | None = None
    """The taint's key; all keys when absent."""
    operator: Literal["Equal", "Exists"] | None = None
    """How the value is compared."""
    value: str | None = None
    """The taint's value."""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint's effect; all effects when absent."""
    toleration_seconds: int | None = None
    """How long a NoExecute taint is tolerated."""


class EnvVar(Settings):
    """An environment variable, as in a Pod."""

    name: Annotated[str, Field(min_length=1)]
    """The variable's name."""
    value: str | None = None
    """Its value."""
    value_from: dict[str, Any] | None = None
    """Its source, such as a secretKeyRef."""


class Reference(Settings):
    """An object of the profile's namespace."""

    name: ObjectName
    """The object's name."""


class InitContainer(Settings):
    """A container that runs before the workload, or beside it. It gets the workload's volumes and restrictions."""

    rules = (
        Rule(
            f"name must not be {', '.join(_OWN_CONTAINERS)}",
            f"!(self.name in {list(_OWN_CONTAINERS)})",
            lambda self: self.name not in _OWN_CONTAINERS,
        ),
        needs("startup_probe", "restart_policy"),
    )

    name: PartName
    """The container's name."""
    image: Annotated[str, Field(min_length=1, max_length=1024)]
    """Its image."""
    image_pull_policy: PullPolicy | None = None
    """When to pull the image."""
    command: list[str] | None = None
    """The program and its arguments; the image's own when absent. No shell reads them."""
    args: list[str] | None = None
    """Further arguments."""
    working_dir: str | None = None
    """Where it starts."""
    env: list[EnvVar] | None = None
    """Its environment."""
    env_from: list[dict[str, Any]] | None = None
    """Whole Secrets or ConfigMaps as its environment, as in a Pod."""
    resources: Resources | None = Field(
        None, description="When absent, the workload's CPU and memory; for a sidecar, as much as publish gets."
    )
    restart_policy: Literal["Always"] | None = None
    """Always makes it a sidecar, which runs beside the workload and is stopped after it."""
    startup_probe: dict[str, Any] | None = None
    """A probe, as in a Pod but without a host. The workload starts once the sidecar passes it."""


class ResourceClaim(Settings):
    """Devices for the workload, through Dynamic Resource Allocation."""

    rules = (exactly_one_of("resource_claim_name", "resource_claim_template_name"),)

    name: PartName
    """The claim's name within the pod."""
    resource_claim_name: ObjectName | None = None
    """A ResourceClaim."""
    resource_claim_template_name: ObjectName | None = None
    """A ResourceClaimTemplate, from which each pod gets a claim of its own."""


class Pod(Settings):
    """Scheduling and environment of the run's pod."""

    rules = (NO_OWN_ANNOTATIONS, NO_OWN_LABELS, NO_SECURITY_PROFILES)

    resources: Resources | None = None
    node_selector: dict[str, str] | None = None
    """Node labels that the pod needs."""
    tolerations: list[Toleration] | None = None
    """Taints to tolerate, besides the GPU resource's own."""
    affinity: dict[str, Any] | None = None
    """Affinity rules, as in a Pod."""
    env: list[EnvVar] | None = None
    """Environment of the workload."""
    env_from: list[dict[str, Any]] | None = None
    """Whole Secrets or ConfigMaps as the workload's environment, as in a Pod."""
    labels: Keyed | None = None
    """Labels for the pod. The profile's own labels are not copied."""
    annotations: Keyed | None = None
    """Annotations for the pod."""
    image_pull_secrets: list[Reference] | None = None
    """Secrets for pulling spec.image."""
    run_as_user: Id | None = None
    """User ID of the run and its TensorBoard; 1000 when absent. 0 needs the administrator's consent."""
    fs_group: Id | None = None
    """Group that Kubernetes makes the owner of every file on the pod's writable claims."""
    supplemental_groups: Annotated[list[Id], Field(max_length=64)] | None = None
    """Further groups of the run's user, for files that only a group may read. They change no file's owner."""
    init_containers: Annotated[list[InitContainer], Field(max_length=MOST_INIT_CONTAINERS)] | None = None
    """Up to three containers that start before the workload, in this order."""
    resource_claims: Annotated[list[ResourceClaim], Field(max_length=16)] | None = None
    """Claims that give the workload its GPUs. gpus then says how many they give, and gpuResource is not requested."""
    scheduler_name: ObjectName | None = None
    """The scheduler that places the pod."""
    priority_class_name: ObjectName | None = None
    """A PriorityClass that the administrator has allowed."""
    runtime_class_name: ObjectName | None = None
    """A RuntimeClass, such as nvidia."""
    service_account_name: ObjectName | None = None
    """A ServiceAccount that the administrator has allowed. Its API token is never mounted."""

    def groups(self) -> list[int]:
        """With fsGroup among them, so that a pod that only reads results can read all that the run could."""
        own = [] if self.fs_group is None else [self.fs_group]
        return list(dict.fromkeys([*own, *(self.supplemental_groups or ())]))
