"""The claim for results that have no other place. It has no owner, so that it outlives its profile."""

from modelprofile.api.children import COMPONENT_LABEL, MANAGED_BY_LABEL, MANAGER

from .. import kinds
from ..config import Config
from ..kinds import Body
from .metadata import present


def build_results_claim(namespace: str, name: str, nodes: int, config: Config) -> Body:
    wanted = config.results_claim
    labels = {MANAGED_BY_LABEL: MANAGER, COMPONENT_LABEL: "results"}
    return {
        "apiVersion": kinds.CLAIM.api_version,
        "kind": kinds.CLAIM.name,
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": present(
            accessModes=["ReadWriteMany" if nodes > 1 else wanted.access_mode],
            storageClassName=wanted.storage_class_name,
            resources={"requests": {"storage": wanted.size}},
        ),
    }
