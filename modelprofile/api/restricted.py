"""What every pod of ours does without: privileges, a service mesh, and GPUs that it did not ask for."""

from typing import Any

DEFAULT_USER = 1000
# A sidecar would outlive our containers, and hold their GPU or claim.
NO_MESH_LABELS = {"sidecar.istio.io/inject": "false"}
NO_MESH_ANNOTATIONS = {"linkerd.io/inject": "disabled"}
NO_GPUS = {"NVIDIA_VISIBLE_DEVICES": "void"}


def restricted_context(user: int | None, group: int | None) -> dict[str, Any]:
    """For Pod Security `restricted`. `group` lets a pod read what the run's fsGroup could, and changes no owner."""
    user = DEFAULT_USER if user is None else user
    return {
        **({} if group is None else {"supplementalGroups": [group]}),
        "runAsUser": user,
        "runAsGroup": user,
        "runAsNonRoot": user != 0,
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def restricted_container(*, read_only: bool) -> dict[str, Any]:
    return {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": read_only}
