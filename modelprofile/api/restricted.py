"""What every pod of ours does without: privileges, a service mesh, and GPUs that it did not ask for."""

from typing import Any

from .pod import Pod

DEFAULT_USER = 1000
# A sidecar would outlive our containers, and hold their GPU or claim.
NO_MESH_LABELS = {"sidecar.istio.io/inject": "false"}
NO_MESH_ANNOTATIONS = {"linkerd.io/inject": "disabled"}
NO_GPUS = {"NVIDIA_VISIBLE_DEVICES": "void"}


def restricted_context(pod: Pod) -> dict[str, Any]:
    """For Pod Security `restricted`."""
    user = DEFAULT_USER if pod.run_as_user is None else pod.run_as_user
    return {
        **({"supplementalGroups": pod.groups()} if pod.groups() else {}),
        "runAsUser": user,
        "runAsGroup": user,
        "runAsNonRoot": user != 0,
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def restricted_container(*, read_only: bool) -> dict[str, Any]:
    return {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": read_only}
