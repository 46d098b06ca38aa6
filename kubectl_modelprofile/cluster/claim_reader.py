"""Reaches the results in a claim, through a pod that lives only for that."""

import contextlib
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Self

from modelprofile.api.children import (
    CLAIM_LABEL,
    COMPONENT_LABEL,
    MANAGED_BY_LABEL,
    PULL_SECRETS_ANNOTATION,
    TOOLS_IMAGE_ANNOTATION,
    beside_pods_with,
    digest,
    dns_label,
    owner_reference,
)
from modelprofile.api.restricted import (
    DEFAULT_USER,
    NO_GPUS,
    NO_MESH_ANNOTATIONS,
    NO_MESH_LABELS,
    restricted_container,
    restricted_context,
)
from modelprofile.api.spec import Spec

from ..errors import CommandError
from .kubectl import PROFILES, Kubectl, explain

_LIFETIME_SECONDS = 3600
_START_SECONDS = 180
_WAIT = f"import signal, sys, time; signal.signal(15, lambda *_: sys.exit()); time.sleep({_LIFETIME_SECONDS})"
_END = "/end"
# kubectl exec can drop the last of a process's output, without an error, when that process ends first.
_SEND = f"""
import glob, os, sys, tarfile
with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
    if os.path.lexists(sys.argv[1]):
        os.chdir(sys.argv[1])
        os.listdir()
        for name in glob.glob(sys.argv[2]):
            archive.add(name)
    archive.addfile(tarfile.TarInfo({_END!r}))
sys.stdout.flush()
sys.stdin.read()
"""
# As Location.remove_folder, which the image of an earlier release lacks.
_REMOVE = """
import os, shutil, sys
for folder in sys.argv[2:]:
    if os.path.islink(folder):
        sys.exit(folder + " is a link")
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name == sys.argv[1]):
        (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    os.rmdir(folder)
"""


@dataclass
class ClaimReader:
    kubectl: Kubectl
    claim: str
    profile: Any
    """None when it has been deleted."""
    spec: Spec | None
    image: str | None
    writable: bool
    _pod: str = field(init=False)

    @contextlib.contextmanager
    def running(self) -> Iterator[Self]:
        self._pod = self.kubectl("create", "--filename=-", "--output=name", send=self._build_pod()).strip()
        try:
            _wait_until_running(self.kubectl, self._pod)
            yield self
        finally:
            with contextlib.suppress(CommandError):
                self.kubectl("delete", self._pod, "--wait=false")

    def fetch(self, folder: str, pattern: str, target: Path) -> None:
        """What matches the pattern, which may be nothing."""
        command, is_whole = self._python(_SEND, f"/claim/{folder}", pattern), False
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors) as sender,
        ):
            with contextlib.suppress(tarfile.ReadError), tarfile.open(fileobj=sender.stdout, mode="r|") as archive:
                is_whole = _unpack(archive, target)
            sender.communicate()
            if sender.returncode:
                errors.seek(0)
                raise _cause(errors.read())
        if not is_whole:
            raise CommandError("the connection to the cluster ended before all files had come; try again")

    def remove(self, folders: list[str], last: str) -> None:
        command = self._python(_REMOVE, last, *(f"/claim/{folder}" for folder in folders))
        done = subprocess.run(command, input=b"", capture_output=True)
        if done.returncode:
            raise _cause(done.stderr)

    def _python(self, program: str, *arguments: str) -> list[str]:
        return self.kubectl.command(
            "exec", "--stdin", "--container=reader", self._pod, "--", "python3", "-c", program, *arguments
        )

    def _surroundings(self) -> tuple[Spec, str, list[str]]:
        """A spec with the pod's settings, its image, and that image's pull secrets."""
        run = self.profile.get("status", {}).get("run", {}) if self.profile else {}
        if self.spec and "toolsImage" in run:
            return self.spec, self.image or run["toolsImage"], run.get("pullSecrets", [])
        # The claim has the profile's labels, which a policy may ask of the pod too.
        metadata = self.kubectl.get("persistentvolumeclaim", "--", self.claim)["metadata"]
        labels = {key: value for key, value in metadata.get("labels", {}).items() if key != MANAGED_BY_LABEL}
        spec, notes = self.spec or Spec.model_construct(labels=labels), metadata.get("annotations", {})
        # Another profile's image is more recent than the claim's.
        runs = (each.get("status", {}).get("run", {}) for each in self.kubectl.get(PROFILES)["items"])
        secrets = list(filter(None, notes.get(PULL_SECRETS_ANNOTATION, "").split(",")))
        noted = {"toolsImage": notes.get(TOOLS_IMAGE_ANNOTATION), "pullSecrets": secrets}
        known = next((each for each in runs if "toolsImage" in each), noted)
        if not (image := self.image or known["toolsImage"]):
            raise CommandError(
                f"nothing names an image to read the claim {self.claim} with; give the chart's as --image"
            )
        return spec, image, known.get("pullSecrets", [])

    def _build_pod(self) -> dict[str, Any]:
        (spec, image, secrets), same_claim = self._surroundings(), {CLAIM_LABEL: digest(self.claim)}
        context, access = restricted_context(spec.pod), {"readOnly": not self.writable}
        if self.writable and not spec.output:  # The group that the operator gave its own claim.
            context["supplementalGroups"] = [*context.get("supplementalGroups", ()), DEFAULT_USER]
        container = {
            "name": "reader",
            "image": image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["python3", "-c", _WAIT],
            "env": [{"name": name, "value": value} for name, value in NO_GPUS.items()],
            "volumeMounts": [{"name": "claim", "mountPath": "/claim", **access}],
            "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}},
            "securityContext": restricted_container(read_only=True),
        }
        owners = [self.profile["metadata"]] if self.profile else []
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "generateName": f"{dns_label(owners[0]['name'] if owners else self.claim, 40)}-reader-",
                "labels": {**(spec.labels or {}), COMPONENT_LABEL: "reader", **same_claim, **NO_MESH_LABELS},
                "annotations": (spec.annotations or {}) | NO_MESH_ANNOTATIONS,
                "ownerReferences": [owner_reference(owner["name"], owner["uid"]) for owner in owners],
            },
            "spec": {
                "restartPolicy": "Never",
                "automountServiceAccountToken": False,
                "securityContext": context,
                "imagePullSecrets": [{"name": name} for name in secrets],
                "tolerations": spec.tolerations(),
                "affinity": beside_pods_with(same_claim),
                "containers": [container],
                "volumes": [{"name": "claim", "persistentVolumeClaim": {"claimName": self.claim, **access}}],
            },
        }


def _cause(errors: bytes) -> CommandError:
    lines = errors.decode(errors="replace").strip().splitlines()
    return explain(next((line for line in lines[::-1] if "exit code" not in line), ""))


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
