"""Finds the workload to copy, and the pod that it runs."""

import contextlib
from argparse import Namespace
from dataclasses import dataclass, field
from pathlib import Path

from modelprofile.api.sidecar import remove_sidecar

from ...errors import CommandError
from ...manifests import read_objects
from ..kubectl import Kubectl
from .fields import Body, Fields

KINDS = ("Job", "CronJob", "Deployment", "Pod", "PyTorchJob")
_NAMED = f"{', '.join(KINDS[:-1])} or {KINDS[-1]}"


@dataclass
class Original:
    kind: str
    metadata: Body
    spec: Fields
    template: Body = field(default_factory=dict)
    nodes: int = 1
    selectors: list[Body] = field(default_factory=list)
    """By which Services and controllers find pods."""
    variables: dict[str, str] = field(default_factory=dict)
    """What its controller would add to the environment."""
    left_out: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.metadata.get("name") or self.metadata.get("generateName", "")).rstrip("-.")


def fetch(options: Namespace) -> tuple[Body, list[Body]]:
    """The workload, and the Services around it."""
    source, path = options.original, Path(options.original)
    if path.exists() or path.suffix.lower() in (".yaml", ".yml", ".json") or source.count("/") != 1:
        objects = read_objects(path)
    else:
        kubectl = Kubectl(options)
        objects = [kubectl.get("--", source)]
        with contextlib.suppress(CommandError):  # Not everyone may list them.
            objects += kubectl.get("services")["items"]
    workloads = [each for each in objects if each.get("kind") in KINDS]
    if len(workloads) != 1:
        raise CommandError(f"--from takes one {_NAMED}, and {source} has {len(workloads) or 'none'}")
    return workloads[0], [each for each in objects if each.get("kind") == "Service"]


def read_original(workload: Body, services: list[Body]) -> Original:
    spec = Fields(workload.get("spec"))
    original = Original(workload["kind"], workload.get("metadata") or {}, spec)
    original.selectors = [selector for each in services if (selector := each["spec"].get("selector"))]
    match original.kind:
        case "Pod":
            # Its node was the scheduler's choice.
            original.template = {"metadata": original.metadata, "spec": workload["spec"] | {"nodeName": None}}
            original.spec = Fields({})
        case "Deployment":
            selector, original.template = spec.take("selector", {}), spec.take("template")
            labels = original.template.get("metadata", {}).get("labels") or {}
            keys = [*selector.get("matchLabels", ()), *(each["key"] for each in selector.get("matchExpressions", ()))]
            original.selectors.append({key: labels.get(key) for key in keys})
            spec.ignore("replicas", "strategy", "revisionHistoryLimit", "progressDeadlineSeconds", "minReadySeconds")
        case "CronJob":
            spec.ignore("concurrencyPolicy", "suspend", "successfulJobsHistoryLimit", "failedJobsHistoryLimit")
            job = spec.part("jobTemplate")
            given = job.take("metadata", {})
            for key in ("labels", "annotations"):
                original.metadata[key] = (original.metadata.get(key) or {}) | (given.get(key) or {})
            _read_job(job.part("spec"), original)
        case "Job":
            _read_job(spec, original)
        case "PyTorchJob":
            _read_pytorch_job(spec, original)
    remove_sidecar(original.template["spec"])
    return original


def _read_job(spec: Fields, original: Original) -> None:
    original.template = spec.take("template")
    if spec.take("completionMode") == "Indexed":
        original.nodes = max(1, min(spec.take("parallelism", 1), spec.peek("completions", 1)))
        if original.nodes == 1:
            original.variables["JOB_COMPLETION_INDEX"] = "0"
    # A run is never retried, and its Job goes with its profile.
    spec.ignore("backoffLimit", "backoffLimitPerIndex", "podFailurePolicy", "podReplacementPolicy", "suspend")
    spec.ignore("selector", "manualSelector", "ttlSecondsAfterFinished", parallelism=1, completions=original.nodes)


def _read_pytorch_job(spec: Fields, original: Original) -> None:
    roles = spec.take("pytorchReplicaSpecs")
    first, *others = sorted(roles, key=lambda role: role.lower() != "master")
    original.template = roles[first]["template"]
    original.nodes = sum(role.get("replicas", 1) for role in roles.values())
    for role in others:
        if roles[role]["template"]["spec"] != original.template["spec"]:
            original.left_out.append(f"the template of {role}: every node gets that of {first}")
    if processes := spec.take("nprocPerNode") or spec.part("elasticPolicy").take("nProcPerNode"):
        original.variables["PET_NPROC_PER_NODE"] = str(processes)
    policy = spec.part("runPolicy")
    policy.ignore("cleanPodPolicy", "backoffLimit", "ttlSecondsAfterFinished", "suspend")
