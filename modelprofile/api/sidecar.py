"""What makes a pod traceable. The chart's admission policy and the `patch` command are both made from this."""

from typing import Any

from .restricted import NO_GPUS, restricted_container
from .target import TRACE_ANNOTATION, TRACEABLE_LABEL

Body = dict[str, Any]

SIDECAR = "modelprofile-sidecar"
SOCKET_VARIABLE = "KINETO_IPC_SOCKET_DIR"
DAEMON_VARIABLE = "KINETO_USE_DAEMON"
"""A container that sets it has a dynolog of its own, and is left alone."""
# Equal, so that a Guaranteed pod stays so.
RESOURCES = {kind: {"cpu": "100m", "memory": "64Mi"} for kind in ("requests", "limits")}
TRACES_ROOT = "/modelprofile-traces"

_KINETO_ANNOTATION = "modelprofile.dev/kineto-config"
METADATA = {
    "labels": {TRACEABLE_LABEL: "true"},
    "annotations": {_KINETO_ANNOTATION: "ON_DEMAND_CONFIG_UPDATE_INTERVAL_SECS=1"},
}

_TRACES, _KINETO, _INVITATION = (f"modelprofile-{name}" for name in ("traces", "kineto", "invitation"))
_USER = 65532
# Kubernetes mounts no API token in a container that has something there already.
_TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
# A container that ends makes its pod unready, and so takes a server out of its Service. This one never does.
_KEEP_RUNNING = (
    "trap 'exit 0' TERM; while :; do "
    f"python3 -S -m profiler_runner.sidecar {TRACES_ROOT} /{_INVITATION}/value & wait $!; sleep 1; done"
)


def annotation_volume(name: str, annotation: str, file: str = "value") -> Body:
    item = {"path": file, "fieldRef": {"fieldPath": f"metadata.annotations['{annotation}']"}}
    return {"name": name, "downwardAPI": {"items": [item]}}


def pod_additions(image: str, pull_policy: str, resources: object = RESOURCES) -> dict[str, list[Body]]:
    """Entries for the lists of a pod's spec."""
    identity = {"runAsUser": _USER, "runAsGroup": _USER, "runAsNonRoot": True}
    sidecar = {
        "name": SIDECAR,
        "image": image,
        "imagePullPolicy": pull_policy,
        # As an init container that keeps running, it does not keep a Job from completing.
        "restartPolicy": "Always",
        "command": ["sh", "-c", _KEEP_RUNNING],
        "env": _environment(NO_GPUS),
        "resources": resources,
        "securityContext": restricted_container(read_only=True)
        | identity
        | {"seccompProfile": {"type": "RuntimeDefault"}},
        "volumeMounts": [
            {"name": _TRACES, "mountPath": TRACES_ROOT},
            {"name": _INVITATION, "mountPath": f"/{_INVITATION}", "readOnly": True},
            {"name": _KINETO, "mountPath": _TOKEN_FOLDER, "readOnly": True},
        ],
    }
    volumes = [
        # Going over a sizeLimit would evict the pod, and memory would be charged to the job. The sidecar bounds it.
        {"name": _TRACES, "emptyDir": {}},
        annotation_volume(_KINETO, _KINETO_ANNOTATION),
        annotation_volume(_INVITATION, TRACE_ANNOTATION),
    ]
    return {"initContainers": [sidecar], "volumes": volumes}


def container_additions(number: str) -> dict[str, list[Body]]:
    """Entries for the lists of a pod's container. A name could be too long for a socket's path, so it has a number."""
    # Kineto ends its process when an answer comes from another path than it knows, so both sides see the same one.
    folder = f"{TRACES_ROOT}/{number}"
    variables = {
        DAEMON_VARIABLE: "1",
        SOCKET_VARIABLE: folder,
        "KINETO_ONDEMAND_TRACE_DIR": folder,
        "KINETO_CONFIG": f"/{_KINETO}/value",
    }
    mounts: list[Body] = [
        {"name": _TRACES, "mountPath": folder, "subPath": number},
        {"name": _KINETO, "mountPath": f"/{_KINETO}", "readOnly": True},
    ]
    return {"env": _environment(variables), "volumeMounts": mounts}


def has_sidecar(spec: Body) -> bool:
    return any(each.get("name") == SIDECAR for each in spec.get("initContainers") or ())


def remove_sidecar(spec: Body) -> None:
    """From a pod's spec that is to be copied, with all that came with it."""
    if not has_sidecar(spec):
        return
    _remove(spec, pod_additions("", ""))
    for container in spec["containers"]:
        if any(each.get("name") == _TRACES for each in container.get("volumeMounts") or ()):
            _remove(container, container_additions(""))


def _remove(parent: Body, additions: dict[str, list[Body]]) -> None:
    for field, entries in additions.items():
        names = {each["name"] for each in entries}
        parent[field] = [each for each in parent.get(field) or () if each.get("name") not in names]


def _environment(variables: dict[str, str]) -> list[Body]:
    return [{"name": name, "value": value} for name, value in variables.items()]
