"""The Job of one run."""

import json

from modelprofile.api.children import PREPARE, PROFILE, PUBLISH, digest, dns_label
from modelprofile.api.metadata import QUEUE_LABEL
from modelprofile.api.pod import RESERVED_ROOT, Volume, is_within
from modelprofile.api.restricted import DEFAULT_USER, NO_GPUS, NO_MESH_ANNOTATIONS, NO_MESH_LABELS, restricted_container
from modelprofile.api.run import REQUEST_VARIABLE, Request, RunInfo
from modelprofile.api.sidecar import annotation_volume
from modelprofile.api.spec import Spec
from modelprofile.api.status import Run
from modelprofile.api.target import ROSTER_FILE, TRACE_ANNOTATION, TRACEABLE_LABEL

from .. import kinds
from ..config import Config
from ..kinds import Body
from ..plan import Observed
from ..records import RELEASED_ANNOTATION, RUN_ANNOTATION, SIZE_ANNOTATION, TEMPLATE_ANNOTATION, Job, Profile
from . import security
from .containers import ROSTER_MOUNT, SCRATCH_MOUNT, init_container, workload_container
from .metadata import labels, owned, present
from .rendezvous import rendezvous_name
from .resources import Limits, RunResources
from .volumes import Destination, PodVolumes, claim_label, destination

_NO_QUEUE_YET = "modelprofile-not-released"
_STAGE_TMP = f"{RESERVED_ROOT}/tmp"
_GRACE_SECONDS = 10
_OUR_PROGRAM = ("/opt/modelprofile", "/opt/venv", "/usr/bin", "/usr/lib", "/usr/local/bin", "/usr/local/lib")


def job_name(profile: Profile, run: Run) -> str:
    """Short enough to leave room for a pod's index in its host name."""
    identity = [profile.uid, run.number, run.fingerprint, run.timeouts, *filter(None, [run.queue])]
    return f"{dns_label(profile.name, 36)}-{digest(*identity)}"


def build_job(observed: Observed, spec: Spec, run: Run, name: str, info: RunInfo, config: Config) -> Body:
    """It starts only once status names it, so that no lost race or crash can start a run twice."""
    profile, output = observed.profile, destination(observed, spec)
    own_labels = labels(profile, "run") | claim_label(profile, output)
    pod_metadata = {
        "labels": NO_MESH_LABELS | (spec.labels or {}) | (spec.pod.labels or {}) | own_labels,
        "annotations": NO_MESH_ANNOTATIONS
        | {"kubectl.kubernetes.io/default-container": PROFILE}
        | (spec.annotations or {})
        | (spec.pod.annotations or {}),
    }
    pod = _pod(observed, spec, output, name, info, config)
    job = {
        "suspend": True,
        # Others may resume a Job, as Kueue does. With no parallelism it still gets no pod.
        "parallelism": 0,
        "completions": spec.nodes,
        "backoffLimit": 0,
        # The Job then records a disruption even after its pod is gone, and the operator starts the run afresh.
        "podFailurePolicy": {
            "rules": [{"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]
        },
        "template": {"metadata": pod_metadata, "spec": pod},
    }
    if spec.nodes > 1:
        job["completionMode"] = "Indexed"
    sizes = [container.get("resources") for container in (*pod["initContainers"], *pod["containers"])]
    annotations = {
        RUN_ANNOTATION: str(run.number),
        TEMPLATE_ANNOTATION: digest(json.dumps(job["template"], sort_keys=True)),
        SIZE_ANNOTATION: digest(json.dumps(sizes, sort_keys=True)),
    }
    body = owned(kinds.JOB, name, profile, spec, "run", annotations, job)
    if spec.queue_name or run.queue:
        # Kueue would put a Job without the label in the default queue, and admit it from there.
        body["metadata"]["labels"][QUEUE_LABEL] = _NO_QUEUE_YET
    return body


def release_operations(job: Job, spec: Spec, run: Run) -> list[Body]:
    """A queued Job is left for Kueue to start."""
    queue = spec.queue_name or run.queue or job.queue
    changes: Body = {
        f"/metadata/annotations/{_escaped(RELEASED_ANNOTATION)}": "true",
        "/spec/parallelism": spec.nodes,
        "/spec/suspend": bool(queue),
    }
    if queue:
        changes[f"/metadata/labels/{_escaped(QUEUE_LABEL)}"] = queue
    return [{"op": "add", "path": path, "value": value} for path, value in changes.items()]


def _escaped(key: str) -> str:
    return key.replace("/", "~1")


def _pod(observed: Observed, spec: Spec, output: Destination, name: str, info: RunInfo, config: Config) -> Body:
    profile, volumes, pod = observed.profile, PodVolumes(), spec.pod
    resources = RunResources(spec, config, Limits(observed.limit_ranges))
    placement = {"scratch": SCRATCH_MOUNT["mountPath"], "output": output.path}
    request = Request.for_spec(spec, profile=profile.name, run=name, info=info, **placement)
    network = {"subdomain": rendezvous_name(profile)} if spec.nodes > 1 else {}
    if network:
        request.first_node_address = f"{name}-0.{network['subdomain']}"
    access = volumes.results_access(output, spec.storage, writable=True)
    reading = [
        volumes.mount(volume, writable=False)
        for volume in spec.volumes or ()
        if volume is not output.volume and not _hides_our_program(volume)
    ]
    working = [volumes.mount(volume, writable=volume.is_writable) for volume in spec.volumes or ()]

    def stage(stage_name: str, size: Body, mounts: list[Body]) -> Body:
        temporary = {"name": "stage-tmp", "mountPath": _STAGE_TMP}
        return config.container(stage_name, "-m", f"profiler_runner.{stage_name}") | {
            "env": security.environment(**{REQUEST_VARIABLE: request.to_json()}, **NO_GPUS, TMPDIR=_STAGE_TMP),
            **access,
            "volumeMounts": [SCRATCH_MOUNT, temporary, *access["volumeMounts"], *mounts],
            "resources": size,
            "securityContext": restricted_container(read_only=True),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }

    return security.restricted_pod(pod, config, _fs_group(spec, output.is_ours)) | present(
        **network,
        restartPolicy="Never",
        terminationGracePeriodSeconds=_GRACE_SECONDS,
        # The user's go first, since prepare looks for the files that they fetch.
        initContainers=[
            *(init_container(given, resources, working) for given in pod.init_containers or ()),
            stage(PREPARE, resources.prepare(), reading),
        ],
        containers=[workload_container(spec, config, resources, working), stage(PUBLISH, resources.publish(), [])],
        volumes=[
            *({"name": empty, "emptyDir": {}} for empty in ("scratch", "home", "stage-tmp")),
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
            *([annotation_volume(ROSTER_MOUNT["name"], TRACE_ANNOTATION, ROSTER_FILE)] if spec.target else []),
            *volumes.listed(),
        ],
        resourceClaims=[claim.to_dict() for claim in pod.resource_claims or ()],
        nodeSelector=pod.node_selector,
        affinity=pod.affinity or (_away_from_targets() if spec.target else None),
        tolerations=spec.tolerations(),
        schedulerName=pod.scheduler_name,
        priorityClassName=pod.priority_class_name,
        runtimeClassName=pod.runtime_class_name,
    )


def _away_from_targets() -> Body:
    """Starting a pod takes CPU time, which a job on the same node would feel."""
    targets = {"labelSelector": {"matchLabels": {TRACEABLE_LABEL: "true"}}, "topologyKey": "kubernetes.io/hostname"}
    preferred = [{"weight": 100, "podAffinityTerm": targets}]
    return {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}


def _hides_our_program(volume: Volume) -> bool:
    """In prepare, which would then fail, or run the workload's files with the storage Secret."""
    path = volume.mount_path
    return any(is_within(folder, path) or is_within(path, folder) for folder in _OUR_PROGRAM)


def _fs_group(spec: Spec, output_is_ours: bool) -> int | None:
    """A new claim needs a group to be writable, but Kubernetes gives that group every writable claim of the pod."""
    writes_to_users_claim = any(volume.claim_name and volume.is_writable for volume in spec.volumes or ())
    if spec.pod.fs_group is None and output_is_ours and not writes_to_users_claim:
        return DEFAULT_USER
    return spec.pod.fs_group
