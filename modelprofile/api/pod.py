"""The part of the spec that shapes a run's pod."""

from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from .base import Rule, Settings, exactly_one_of

RESERVED_ROOT = "/modelprofile"
"""Where our own volumes are mounted."""
OWN_LABEL_PREFIX = "modelprofile.dev/"
_SECURITY_ANNOTATIONS = ("container.apparmor.security.", "container.seccomp.security.", "seccomp.security.")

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
Keyed = Annotated[dict[str, str], Field(max_length=64)]


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


class Volume(Settings):
    """A claim or ConfigMap of the profile's namespace, and where the run sees it."""

    rules = (
        exactly_one_of("claim_name", "config_map_name"),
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
    mount_path: AbsolutePath
    """Where the volume appears."""
    sub_path: RelativePath | None = None
    """Mount only this part of the volume."""
    read_only: bool = True
    """Whether the workload is kept from writing here. Results are written to output.path either way."""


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


class Pod(Settings):
    """Scheduling and environment of the run's pod."""

    rules = (
        Rule(
            f"labels must not start with {OWN_LABEL_PREFIX}",
            f"!has(self.labels) || self.labels.all(key, !key.startsWith('{OWN_LABEL_PREFIX}'))",
            lambda self: not any(key.startswith(OWN_LABEL_PREFIX) for key in self.labels or ()),
        ),
        Rule(
            "annotations must not set an AppArmor or seccomp profile",
            "!has(self.annotations) || self.annotations.all(key, "
            + " && ".join(f"!key.startsWith('{prefix}')" for prefix in _SECURITY_ANNOTATIONS)
            + ")",
            lambda self: not any(key.startswith(_SECURITY_ANNOTATIONS) for key in self.annotations or ()),
        ),
    )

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
    priority_class_name: ObjectName | None = None
    """A PriorityClass."""
    runtime_class_name: ObjectName | None = None
    """A RuntimeClass, such as nvidia."""
    service_account_name: ObjectName | None = None
    """A ServiceAccount that the administrator has allowed. Its API token is never mounted."""
