"""What the operator reads of a pod that a profile may trace. These are listed when needed, and never kept."""

from dataclasses import dataclass
from typing import Self

from kubernetes.utils.quantity import parse_quantity
from pydantic import ValidationError

from modelprofile.api.sidecar import SOCKET_VARIABLE, TRACES_ROOT, has_sidecar
from modelprofile.api.target import TRACE_ANNOTATION, TRACEABLE_LABEL, Invitation

from .kinds import Body
from .records import Object


@dataclass(slots=True)
class TargetContainer:
    name: str
    folder: str | None
    """The sidecar's for it; None when it cannot be traced."""
    memory_limit: int | None


@dataclass(slots=True)
class TargetPod(Object):
    phase: str
    is_traceable: bool
    containers: list[TargetContainer]
    disk_limit: int | None
    has_annotations: bool
    invitation: Invitation | None
    traced_by: str | None = None
    """The profile whose run made that invitation, and is still collecting."""

    @classmethod
    def read(cls, body: Body) -> Self:
        metadata, spec = body["metadata"], body["spec"]
        annotations = metadata.get("annotations", {})
        try:
            invitation = Invitation.model_validate_json(annotations.get(TRACE_ANNOTATION, ""))
        except ValidationError:
            invitation = None
        return cls(
            metadata["uid"],
            metadata["namespace"],
            metadata["name"],
            int(metadata["resourceVersion"]),
            "deletionTimestamp" in metadata,
            metadata["uid"],
            phase=body.get("status", {}).get("phase", "Pending"),
            is_traceable=metadata.get("labels", {}).get(TRACEABLE_LABEL) == "true" and has_sidecar(spec),
            containers=[
                TargetContainer(each["name"], _folder(each), _limit(each, "memory")) for each in spec["containers"]
            ],
            disk_limit=sum(_limit(each, "ephemeral-storage") or 0 for each in spec["containers"]) or None,
            has_annotations=bool(annotations),
            invitation=invitation,
        )


def _folder(container: Body) -> str | None:
    variables = {each["name"]: each.get("value", "") for each in container.get("env", ())}
    root, _, folder = variables.get(SOCKET_VARIABLE, "").rpartition("/")
    return folder if root == TRACES_ROOT and folder.isdecimal() else None


def _limit(container: Body, resource: str) -> int | None:
    amount = container.get("resources", {}).get("limits", {}).get(resource)
    return int(parse_quantity(amount)) if amount else None
