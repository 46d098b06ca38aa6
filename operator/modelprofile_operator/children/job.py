"""The Job of one run."""

from kubernetes.utils.quantity import parse_quantity

from modelprofile.api.children import PREPARE, PROFILE, PUBLISH, digest, dns_label
from modelprofile.api.pod import RESERVED_ROOT, Resources
from modelprofile.api.restricted import DEFAULT_USER, NO_GPUS, NO_MESH_ANNOTATIONS, NO_MESH_LABELS, restricted_container
from modelprofile.api.run import RECORDER_PROGRAM, RECORDER_STARTED, REQUEST_VARIABLE, TERMINATION_LOG, Request
from modelprofile.api.spec import Spec
from modelprofile.api.status import Run

from .. import kinds
from ..config import Config
from ..kinds import Body
from ..records import QUEUE_LABEL, RELEASED_ANNOTATION, RUN_ANNOTATION, Job, Profile
from . import security
from .metadata import labels, owned, present
from .rendezvous import rendezvous_name
from .volumes import PodVolumes, claim_label, destination

_NO_QUEUE_YET = "modelprofile-not-released"
_SCRATCH = f"{RESERVED_ROOT}/scratch"
_STAGE_TMP = f"{RESERVED_ROOT}/tmp"
_HOME = f"{RESERVED_ROOT}/home"
_DEFAULT_REQUESTS = {"cpu": "250m", "memory": "512Mi"}
_GRACE_SECONDS = 10


def job_name(profile: Profile, run: Run) -> str:
    """Short enough to leave room for a pod's index in its host name."""
    return f"{dns_label(profile.name, 36)}-{digest(profile.uid, run.number, run.fingerprint, run.timeouts)}"


def build_job(profile: Profile, spec: Spec, run: Run, config: Config) -> Body:
    """Suspended: it starts only once status names it, so that no lost race or crash can start a run twice."""
    name = job_name(profile, run)
    pod_metadata = {
        "labels": NO_MESH_LABELS | (spec.pod.labels or {}) | labels(profile, "run") | claim_label(profile, spec),
        "annotations": NO_MESH_ANNOTATIONS
        | {"kubectl.kubernetes.io/default-container": PROFILE}
        | (spec.pod.annotations or {}),
    }
    job = {
        "suspend": True,
        "backoffLimit": 0,
        # The Job then records a disruption even after its pod is gone, and the operator starts the run afresh.
        "podFailurePolicy": {
            "rules": [{"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]
        },
        "template": {"metadata": pod_metadata, "spec": _pod(profile, spec, name, config)},
    }
    if spec.nodes > 1:
        job |= {"completionMode": "Indexed", "completions": spec.nodes, "parallelism": spec.nodes}
    body = owned(kinds.JOB, name, profile, "run", {RUN_ANNOTATION: str(run.number)}, job)
    if spec.queue_name:
        # Kueue would put a Job without the label in the default queue, and start it from there.
        body["metadata"]["labels"][QUEUE_LABEL] = _NO_QUEUE_YET
    return body


def release_operations(job: Job, spec: Spec) -> list[Body]:
    """A queued Job is left for Kueue to start."""
    changes: Body = {f"/metadata/annotations/{_escaped(RELEASED_ANNOTATION)}": "true"}
    if queue := spec.queue_name or job.queue:
        changes[f"/metadata/labels/{_escaped(QUEUE_LABEL)}"] = queue
    else:
        changes["/spec/suspend"] = False
    return [{"op": "add", "path": path, "value": value} for path, value in changes.items()]


def _escaped(key: str) -> str:
    return key.replace("/", "~1")


def _pod(profile: Profile, spec: Spec, name: str, config: Config) -> Body:
    output, volumes, pod = destination(profile.name, spec), PodVolumes(), spec.pod
    request = Request.for_spec(spec, profile=profile.name, run=name, scratch=_SCRATCH, output=output.path)
    network = {"subdomain": rendezvous_name(profile)} if spec.nodes > 1 else {}
    if network:
        request.first_node_address = f"{name}-0.{network['subdomain']}"
    scratch = {"name": "scratch", "mountPath": _SCRATCH}
    access = volumes.results_access(output, spec.storage, writable=True)
    reading = [volumes.mount(volume, writable=False) for volume in spec.volumes or () if volume is not output.volume]
    working = [volumes.mount(volume, writable=not volume.read_only) for volume in spec.volumes or ()]

    def stage(stage_name: str, mounts: list[Body]) -> Body:
        return config.container(stage_name, "-m", f"profiler_runner.{stage_name}") | {
            "env": security.environment(**{REQUEST_VARIABLE: request.to_json()}, **NO_GPUS, TMPDIR=_STAGE_TMP),
            **access,
            "volumeMounts": [scratch, {"name": "stage-tmp", "mountPath": _STAGE_TMP}, *access["volumeMounts"], *mounts],
            "resources": config.publish_resources.to_dict(),
            "securityContext": restricted_container(read_only=True),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }

    return security.restricted_pod(pod, config, _fs_group(spec, output.is_ours)) | present(
        **network,
        restartPolicy="Never",
        terminationGracePeriodSeconds=_GRACE_SECONDS,
        initContainers=[stage(PREPARE, reading)],
        containers=[_profile_container(spec, config, [scratch, *working]), stage(PUBLISH, [])],
        volumes=[
            *({"name": empty, "emptyDir": {}} for empty in ("scratch", "home", "stage-tmp")),
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
            *volumes.listed(),
        ],
        nodeSelector=pod.node_selector,
        affinity=pod.affinity,
        tolerations=spec.tolerations(),
        priorityClassName=pod.priority_class_name,
        runtimeClassName=pod.runtime_class_name,
    )


def _fs_group(spec: Spec, output_is_ours: bool) -> int | None:
    """A new claim needs a group to be writable, but Kubernetes gives that group every writable claim of the pod."""
    writes_to_users_claim = any(volume.claim_name and not volume.read_only for volume in spec.volumes or ())
    if spec.pod.fs_group is None and output_is_ours and not writes_to_users_claim:
        return DEFAULT_USER
    return spec.pod.fs_group


def _profile_container(spec: Spec, config: Config, mounts: list[Body]) -> Body:
    resources = _resources(spec)
    variables = security.identity_environment(_HOME)
    variables |= {} if spec.gpus else NO_GPUS
    if "cpu" in resources["limits"]:
        # torch would start a thread for each core of the node, and be throttled.
        threads = str(max(1, int(parse_quantity(resources["limits"]["cpu"]))))
        variables |= {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    own = [variable.to_dict() for variable in spec.pod.env or ()]
    for variable in own:
        variables.pop(variable["name"], None)
    taken = {mount["mountPath"].rstrip("/") for mount in mounts}
    extra = [
        {"name": name, "mountPath": path} for name, path in (("home", _HOME), ("shm", "/dev/shm")) if path not in taken
    ]
    return present(
        name=PROFILE,
        image=spec.image or config.runner_image,
        imagePullPolicy=spec.image_pull_policy or (None if spec.image else config.image_pull_policy),
        command=["python3", f"{_SCRATCH}/{RECORDER_PROGRAM}", TERMINATION_LOG, RECORDER_STARTED],
        env=security.environment(**variables) + own,
        envFrom=spec.pod.env_from,
        volumeMounts=mounts + extra,
        resources=resources,
        securityContext=restricted_container(read_only=False),
        terminationMessagePolicy="FallbackToLogsOnError",
    )


def _resources(spec: Spec) -> Body:
    given = (spec.pod.resources or Resources()).to_dict()
    limits, requests = given.get("limits", {}), given.get("requests", {})
    for resource, default in _DEFAULT_REQUESTS.items():
        requests.setdefault(resource, min(default, limits.get(resource, default), key=parse_quantity))
    if spec.gpus:
        limits[spec.gpu_resource] = requests[spec.gpu_resource] = spec.gpus
    return {"requests": requests, "limits": limits}
