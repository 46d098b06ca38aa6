"""The claim for results that have no other place. It has no owner, so that it outlives its profile."""

from kubernetes.utils.quantity import parse_quantity

from modelprofile.api.children import (
    COMPONENT_LABEL,
    MANAGED_BY_LABEL,
    MANAGER,
    PULL_SECRETS_ANNOTATION,
    TOOLS_IMAGE_ANNOTATION,
)
from modelprofile.api.spec import Spec

from .. import kinds
from ..config import Config
from ..kinds import Body
from ..plan import Observed
from .metadata import present
from .resources import Limits, quantity


def build_results_claim(observed: Observed, spec: Spec, name: str, config: Config) -> Body:
    wanted = config.results_claim
    labels = (spec.labels or {}) | {MANAGED_BY_LABEL: MANAGER, COMPONENT_LABEL: "results"}
    secrets = ",".join(secret.name for secret in config.image_pull_secrets)
    annotations = (spec.annotations or {}) | {TOOLS_IMAGE_ANNOTATION: config.image, PULL_SECRETS_ANNOTATION: secrets}
    size = Limits(observed.limit_ranges, kinds.CLAIM.name).clamp("storage", parse_quantity(wanted.size))
    return {
        "apiVersion": kinds.CLAIM.api_version,
        "kind": kinds.CLAIM.name,
        "metadata": present(name=name, namespace=observed.profile.namespace, labels=labels, annotations=annotations),
        "spec": present(
            accessModes=["ReadWriteMany" if spec.nodes > 1 else wanted.access_mode],
            storageClassName=wanted.storage_class_name,
            resources={"requests": {"storage": quantity("storage", size)}},
        ),
    }
