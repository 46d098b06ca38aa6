"""Reads a results folder from a claim, through a pod that lives only for that."""

import contextlib
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path, PurePosixPath
from typing import Any

from modelprofile.api.children import CLAIM_LABEL, COMPONENT_LABEL, beside_pods_with, digest, dns_label, owner_reference
from modelprofile.api.restricted import (
    NO_GPUS,
    NO_MESH_ANNOTATIONS,
    NO_MESH_LABELS,
    restricted_container,
    restricted_context,
)
from modelprofile.api.spec import Spec
from modelprofile.api.status import PastRun

from ..errors import CommandError
from .kubectl import Kubectl, explain

_LIFETIME_SECONDS = 3600
_START_SECONDS = 180
_WAIT = f"import signal, sys, time; signal.signal(15, lambda *_: sys.exit()); time.sleep({_LIFETIME_SECONDS})"
_END = "/end"
# kubectl exec can drop the last of a process's output, without an error, when that process ends first.
_SEND = f"""
import os, sys, tarfile
os.chdir(sys.argv[1])
with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
    for name in sys.argv[2:] or os.listdir():
        archive.add(name)
    archive.addfile(tarfile.TarInfo({_END!r}))
sys.stdout.flush()
sys.stdin.read()
"""


def read_from_claim(kubectl: Kubectl, profile: Any, run: PastRun, target: Path, names: list[str]) -> None:
    """All files when `names` is empty."""
    pod = kubectl("create", "--filename=-", "--output=name", send=_reader(profile, run)).strip()
    try:
        _wait_until_running(kubectl, pod)
        send = ["python3", "-c", _SEND, f"/claim/{run.results_sub_path}", *names]
        command, is_whole = kubectl.command("exec", "--stdin", "--container=reader", pod, "--", *send), False
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors) as sender,
        ):
            with contextlib.suppress(tarfile.ReadError), tarfile.open(fileobj=sender.stdout, mode="r|") as archive:
                is_whole = _unpack(archive, target)
            sender.communicate()
            if sender.returncode:
                errors.seek(0)
                lines = errors.read().decode(errors="replace").strip().splitlines()
                raise explain(next((line for line in lines[::-1] if "exit code" not in line), ""))
        if not is_whole:
            raise CommandError("the connection to the cluster ended before all files had come; try again")
    finally:
        with contextlib.suppress(CommandError):
            kubectl("delete", pod, "--wait=false")


def _unpack(archive: tarfile.TarFile, target: Path) -> bool:
    """Only plain files, and only below the target, whatever the volume holds. Returns whether all came."""
    for member in archive:
        if member.name == _END:
            return True
        path = target.joinpath(*PurePosixPath(member.name).parts)
        if member.isfile() and path.resolve().is_relative_to(target.resolve()):
            path.parent.mkdir(parents=True, exist_ok=True)
            archive.makefile(member, str(path))
    return False


def _wait_until_running(kubectl: Kubectl, pod: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while (status := kubectl.get(pod)["status"])["phase"] != "Running":
        causes = [each.get("message") for each in status.get("conditions", ()) if each["type"] == "PodScheduled"]
        causes += [each["state"].get("waiting", {}).get("message") for each in status.get("containerStatuses", ())]
        cause = next(filter(None, causes), status["phase"])
        if time.monotonic() > deadline or status["phase"] != "Pending" or "not found" in cause:
            raise CommandError(f"the pod that reads the claim did not start: {cause}")
        time.sleep(0.2)


def _reader(profile: Any, run: PastRun) -> dict[str, Any]:
    metadata, remembered = profile["metadata"], profile["status"]["run"]
    if "toolsImage" not in remembered:
        raise CommandError(f"the spec of {metadata['name']} is invalid; correct it first")
    spec = Spec.model_validate(profile["spec"], extra="ignore")
    same_claim = {CLAIM_LABEL: digest(run.results_claim)}
    container = {
        "name": "reader",
        "image": remembered["toolsImage"],
        "imagePullPolicy": "IfNotPresent",
        "command": ["python3", "-c", _WAIT],
        "env": [{"name": name, "value": value} for name, value in NO_GPUS.items()],
        "volumeMounts": [{"name": "claim", "mountPath": "/claim", "readOnly": True}],
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}},
        "securityContext": restricted_container(read_only=True),
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": f"{dns_label(metadata['name'], 40)}-reader-",
            "labels": {**(spec.labels or {}), COMPONENT_LABEL: "reader", **same_claim, **NO_MESH_LABELS},
            "annotations": (spec.annotations or {}) | NO_MESH_ANNOTATIONS,
            "ownerReferences": [owner_reference(metadata["name"], metadata["uid"])],
        },
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "securityContext": restricted_context(spec.pod),
            "imagePullSecrets": [{"name": name} for name in remembered.get("pullSecrets", ())],
            "tolerations": spec.tolerations(),
            "affinity": beside_pods_with(same_claim),
            "containers": [container],
            "volumes": [{"name": "claim", "persistentVolumeClaim": {"claimName": run.results_claim, "readOnly": True}}],
        },
    }
