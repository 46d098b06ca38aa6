"""Names and labels of the objects that belong to a profile."""

import hashlib
import re

from .base import API_VERSION, KIND

PROFILE_UID_LABEL = "modelprofile.dev/profile-uid"
CLAIM_LABEL = "modelprofile.dev/claim"
"""On pods that hold a results claim; those that share a single-node one have to share a node."""
COMPONENT_LABEL = "app.kubernetes.io/component"
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
MANAGER = "modelprofile"
TOOLS_IMAGE_ANNOTATION, PULL_SECRETS_ANNOTATION = "modelprofile.dev/tools-image", "modelprofile.dev/pull-secrets"
"""On a results claim, so that it can be read when its profile has gone."""

PREPARE, PROFILE, PUBLISH = "prepare", "profile", "publish"
TENSORBOARD = "tensorboard"
TENSORBOARD_PORT = 6006


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:10]


def dns_label(name: str, length: int) -> str:
    """A profile may be called `7b` or `llama-3.1`, or have 253 characters; a Service or a pod's host may not."""
    label = name.replace(".", "-")
    return (label if label[0].isalpha() else f"mp-{label}")[:length].rstrip("-")


def tensorboard_name(profile: str) -> str:
    plain = f"{profile}-{TENSORBOARD}"
    if re.fullmatch(r"[a-z][-a-z0-9]{0,62}", plain):
        return plain
    return f"{dns_label(profile, 40)}-{digest(profile)}-{TENSORBOARD}"


def results_claim_name(profile: str, *, shared: bool = False) -> str:
    """The shared one is for runs on several nodes, where the first claim was made for one."""
    suffix = "results-shared" if shared else "results"
    plain = f"{profile}-{suffix}"
    return plain if len(plain) <= 253 else f"{dns_label(profile, 200)}-{digest(profile)}-{suffix}"


def owner_reference(profile: str, uid: str) -> dict[str, object]:
    # No blockOwnerDeletion, which needs further rights on some clusters.
    return {"apiVersion": API_VERSION, "kind": KIND, "name": profile, "uid": uid}


def beside_pods_with(labels: dict[str, str]) -> dict[str, object]:
    """An affinity for their node, where there are any."""
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"}
    return {
        "podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": term}]}
    }
