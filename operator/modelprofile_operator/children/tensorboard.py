"""TensorBoard's Deployment and Service."""

import json

from kubernetes.utils.quantity import parse_quantity

from modelprofile.api.children import TENSORBOARD, TENSORBOARD_PORT, beside_pods_with, digest, tensorboard_name
from modelprofile.api.restricted import NO_GPUS, restricted_container
from modelprofile.api.spec import Spec

from .. import kinds
from ..config import Config
from ..kinds import Body, Kind
from ..plan import Observed
from ..records import Profile
from . import security
from .metadata import labels, owned, present
from .resources import Limits
from .volumes import PodVolumes, claim_label, destination

_SPEC_ANNOTATION = "modelprofile.dev/spec-digest"
"""Shows that a field was dropped from what we want, which comparing our fields alone would miss."""
GIVEN_KEYS_ANNOTATION = "modelprofile.dev/given-keys"
"""The labels and annotations that came from the spec, which go when they leave it."""
_USUAL_MEMORY = "2Gi"


def build_deployment(observed: Observed, spec: Spec, config: Config, *, running: bool) -> Body:
    profile, output, volumes = observed.profile, destination(observed, spec), PodVolumes()
    resources = Limits(observed.limit_ranges).fit_given(config.tensorboard_resources)
    # TensorBoard has no login; a port-forward enters the pod's own network, and so reaches loopback.
    host = "127.0.0.1" if spec.tensorboard.expose == "PortForward" else "0.0.0.0"
    memory = parse_quantity(resources.get("limits", {}).get("memory", _USUAL_MEMORY))
    options = [f"--logdir={security.unexpanded(output.path)}", f"--host={host}", f"--memory-mib={int(memory) >> 20}"]
    access = volumes.results_access(output, spec.storage, writable=False)
    listening = f"import socket; socket.create_connection(('127.0.0.1', {TENSORBOARD_PORT}))"
    container = config.container(TENSORBOARD, "-m", "modelprofile.report.tensorboard_server", *options) | {
        **access,
        "ports": [{"name": "http", "containerPort": TENSORBOARD_PORT}],
        "env": security.environment(**security.identity_environment("/tmp"), **NO_GPUS),
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}, *access["volumeMounts"]],
        "resources": resources,
        "securityContext": restricted_container(read_only=True),
        "startupProbe": {
            "exec": {"command": ["python3", "-S", "-c", listening]},
            "periodSeconds": 1,
            "timeoutSeconds": 5,
            "failureThreshold": 300,
        },
    }
    same_claim = claim_label(profile, output)
    pod = security.restricted_pod(spec.pod, config, fs_group=None) | {
        "containers": [container],
        "volumes": [{"name": "tmp", "emptyDir": {}}, *volumes.listed()],
        "terminationGracePeriodSeconds": 1,
        "affinity": beside_pods_with(same_claim),
        **present(tolerations=spec.tolerations()),
    }
    selector = labels(profile, TENSORBOARD)
    metadata = present(labels=(spec.labels or {}) | selector | same_claim, annotations=spec.annotations)
    deployment = {
        "replicas": int(running),
        "revisionHistoryLimit": 0,
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": selector},
        "template": {"metadata": metadata, "spec": pod},
    }
    return _served(kinds.DEPLOYMENT, profile, spec, deployment)


def build_service(profile: Profile, spec: Spec) -> Body:
    expose = spec.tensorboard.expose
    service = {
        "type": "ClusterIP" if expose == "PortForward" else expose,
        "selector": labels(profile, TENSORBOARD),
        "ports": [{"name": "http", "port": TENSORBOARD_PORT, "targetPort": TENSORBOARD_PORT}],
    }
    return _served(kinds.SERVICE, profile, spec, service)


def _served(kind: Kind, profile: Profile, spec: Spec, content: Body) -> Body:
    annotations = {_SPEC_ANNOTATION: digest(json.dumps(content, sort_keys=True))}
    if given := [*(spec.labels or ()), *(spec.annotations or ())]:
        annotations[GIVEN_KEYS_ANNOTATION] = ",".join(sorted(given))
    return owned(kind, tensorboard_name(profile.name), profile, spec, TENSORBOARD, annotations, content)
