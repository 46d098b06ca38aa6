"""What makes a pod of ours pass Pod Security `restricted`."""

from typing import Any

DEFAULT_USER = 1000


def restricted_context(user: int) -> dict[str, Any]:
    return {
        "runAsUser": user,
        "runAsGroup": user,
        "runAsNonRoot": user != 0,
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def restricted_container(*, read_only: bool) -> dict[str, Any]:
    return {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": read_only}
