"""The copy's labels and annotations. What selects the original must not select the copy, and send it traffic."""

from modelprofile.api.metadata import OWN_PREFIX, QUEUE_LABEL, SECURITY_ANNOTATIONS

from .fields import Body, filled
from .original import Original

# What Kubernetes and common tools write about one particular object.
_BOOKKEEPING = (
    OWN_PREFIX,
    "batch.kubernetes.io/",
    "controller-uid",
    "job-name",
    "pod-template-hash",
    "controller-revision-hash",
    "apps.kubernetes.io/",
    "statefulset.kubernetes.io/",
    "deployment.kubernetes.io/",
    "kubectl.kubernetes.io/",
    "kubernetes.io/",
    "topology.kubernetes.io/",
    "training.kubeflow.org/",
    "kueue.x-k8s.io/",
    "argocd.argoproj.io/",
    "kustomize.toolkit.fluxcd.io/",
    "helm.toolkit.fluxcd.io/",
    "helm.sh/",
    "meta.helm.sh/",
    "cni.projectcalico.org/",
    "k8s.v1.cni.cncf.io/network-status",
    "sidecar.istio.io/status",
)
_KUEUE_SETTINGS = ("kueue.x-k8s.io/priority-class", "kueue.x-k8s.io/podset-")
_USUAL_SELECTORS = ("app", "name", "run", "component", "k8s-app")


def copy_metadata(original: Original) -> tuple[Body, Body]:
    """Fields for the spec, and for its pod."""
    template = original.template.get("metadata") or {}
    pod_labels = template.get("labels") or {}
    labels = (original.metadata.get("labels") or {}) | pod_labels
    selected = {key for selector in original.selectors if selector.items() <= labels.items() for key in selector}
    selected |= {key for key in labels if key in _USUAL_SELECTORS or key.startswith("app.kubernetes.io/")}
    if dropped := sorted(selected & _settings(labels).keys()):
        original.left_out.append(f"the labels {', '.join(dropped)}, by which others find the original")
    annotations, pod_annotations = (_settings(each.get("annotations")) for each in (original.metadata, template))
    if unsafe := [key for key in annotations | pod_annotations if key.startswith(SECURITY_ANNOTATIONS)]:
        original.left_out.append(f"the annotations {', '.join(unsafe)}")
    own = {} if original.kind == "Pod" else annotations
    for_all = filled(
        labels=_without(_settings(labels), selected),
        annotations=_without(own, {*unsafe}),
        queueName=labels.get(QUEUE_LABEL),
    )
    return for_all, filled(annotations=_without(pod_annotations, {*unsafe}))


def _settings(given: Body | None) -> Body:
    return {
        key: value
        for key, value in (given or {}).items()
        if key.startswith(_KUEUE_SETTINGS) or not key.startswith(_BOOKKEEPING)
    }


def _without(given: Body, keys: set[str]) -> Body:
    return {key: value for key, value in given.items() if key not in keys}
