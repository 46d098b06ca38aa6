"""The little that the operator keeps of each object, since it keeps that for every object."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from modelprofile.api.children import (
    COMPONENT_LABEL,
    MANAGED_BY_LABEL,
    MANAGER,
    PREPARE,
    PROFILE,
    PROFILE_UID_LABEL,
    PUBLISH,
    TENSORBOARD,
    digest,
)
from modelprofile.api.kwargs import has_null, without_nulls
from modelprofile.api.metadata import QUEUE_LABEL
from modelprofile.api.schedule import RERUN_ANNOTATION
from modelprofile.api.target import TRACE_ANNOTATION, Roster

from . import kinds
from .kinds import Body, Kind

RELEASED_ANNOTATION = "modelprofile.dev/released"
RUN_ANNOTATION = "modelprofile.dev/run"
TEMPLATE_ANNOTATION = "modelprofile.dev/template-digest"
SIZE_ANNOTATION = "modelprofile.dev/size-digest"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_Identity = tuple[str, str, str, int, bool]
_TROUBLES = (("ReplicaFailure", "True"), ("Progressing", "False"))
_TELLING_WARNINGS = (
    "FailedCreate",
    "FailedMount",
    "FailedAttachVolume",
    "FailedCreatePodSandBox",
    "FailedPrepareDynamicResources",
    "ProvisioningFailed",
)


@dataclass(slots=True)
class Object:
    uid: str
    namespace: str
    name: str
    version: int
    deleting: bool
    owner: str
    """The UID of the object that this one belongs to or is about; its own where there is none."""


@dataclass(slots=True)
class Profile(Object):
    generation: int
    seen: bool
    """Whether status describes this generation."""
    spec: str
    status: str
    """Both as JSON, which takes a tenth of the memory of models."""
    claims: tuple[str, ...]
    baseline: str | None
    active: bool
    """Whether a run holds, or is about to want, its claims."""
    dropped_nulls: str | None = None
    """model.kwargs as JSON, as it was given to a `kubectl apply` that dropped nulls from it."""
    rerun: str | None = None
    """Digest of the annotation that asks for another run."""


@dataclass(slots=True)
class Job(Object):
    number: int
    released: bool
    suspended: bool
    ending: str | None
    """The reason of its Complete or Failed condition."""
    complete: bool
    queue: str | None = None
    template_digest: str | None = None
    size_digest: str | None = None


@dataclass(slots=True)
class Container:
    state: str = "waiting"
    reason: str = ""
    message: str = ""
    image: str = ""
    exit_code: int = 0
    started: datetime | None = None
    finished: datetime | None = None
    restarts: int = 0

    @property
    def ended(self) -> bool:
        return self.state == "terminated"

    @classmethod
    def read(cls, status: Body) -> Self:
        states: dict[str, Body] = status.get("state") or {"waiting": {}}
        state, details = next(iter(states.items()))
        return cls(
            state,
            details.get("reason", ""),
            details.get("message", ""),
            status.get("image", ""),
            details.get("exitCode", 0),
            _time(details.get("startedAt")),
            _time(details.get("finishedAt")),
            status.get("restartCount", 0),
        )


@dataclass(slots=True)
class Pod(Object):
    job_uid: str | None
    is_first: bool
    """Of the run's nodes; it alone reports success."""
    created: datetime | None
    node: str | None
    phase: str
    reason: str
    message: str
    unscheduled: tuple[str, str] | None
    """The scheduler's reason and message."""
    disrupted: bool
    prepare: Container
    profile: Container
    publish: Container
    others: dict[str, Container] = field(default_factory=dict)
    """The init containers and sidecars that are not ours, in their order."""
    scheduled: datetime | None = None
    orphaned: bool = False
    """Its Job was deleted without it."""
    queue: str | None = None
    is_tensorboard: bool = False
    address: str | None = None
    roster: Roster | None = None
    """Of the target's pods."""

    @property
    def is_collecting(self) -> bool:
        return self.profile.state == "running" and not self.deleting

    @property
    def ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


@dataclass(slots=True)
class Claim(Object):
    single_node: bool
    """Whether writing to it keeps other nodes from it."""
    readable_by_many: bool
    bound: bool
    ours: bool


@dataclass(slots=True)
class LimitRange(Object):
    """Its owner is its namespace."""

    items: list[Body]


@dataclass(slots=True)
class Served(Object):
    """A Deployment or Service."""

    spec: str
    labels: dict[str, str]
    annotations: dict[str, str]
    edited: bool
    ready: bool
    trouble: str | None
    """Why a Deployment gets no pod, or none that is ready."""


@dataclass(slots=True)
class WarningEvent(Object):
    """A warning Event about a Job, pod or claim."""

    reason: str
    message: str


def read_record(kind: Kind, body: Body) -> Object | None:
    """None for an object that is none of the operator's business."""
    metadata = body["metadata"]
    identity = (
        metadata["uid"],
        metadata["namespace"],
        metadata["name"],
        int(metadata["resourceVersion"]),
        "deletionTimestamp" in metadata,
    )
    return _READERS[kind](identity, body)


def _time(text: str | None) -> datetime | None:
    # The kubelet gives 1970 as the start of a container that never started.
    return datetime.fromisoformat(text) if text and not text.startswith("1970") else None


def _controller(body: Body, kind: str) -> str | None:
    owners = body["metadata"].get("ownerReferences", ())
    return next((owner["uid"] for owner in owners if owner["kind"] == kind and owner.get("controller")), None)


def _conditions(body: Body) -> dict[str, Body]:
    return {condition["type"]: condition for condition in body.get("status", {}).get("conditions") or ()}


def _profile(identity: _Identity, body: Body) -> Profile:
    spec, status, generation = body.get("spec", {}), body.get("status", {}), body["metadata"]["generation"]
    claims = [volume.get("claimName") for volume in spec.get("volumes", ())] + [status.get("resultsClaim")]
    active = "jobName" in status and "completionTime" not in status
    baseline = spec.get("budget", {}).get("baseline", {}).get("profile")
    seen, named = status.get("observedGeneration") == generation, tuple(filter(None, claims))
    asked = body["metadata"].get("annotations", {}).get(RERUN_ANNOTATION)
    return Profile(
        *identity,
        identity[0],
        generation,
        seen,
        json.dumps(spec),
        json.dumps(status),
        named,
        baseline,
        active,
        _dropped_nulls(body),
        asked and digest(asked),
    )


def _dropped_nulls(body: Body) -> str | None:
    if (stored := body.get("spec", {}).get("model", {}).get("kwargs")) is None:
        return None
    try:
        given = json.loads(body["metadata"]["annotations"][_LAST_APPLIED])["spec"]["model"]["kwargs"]
        # An edit that is not made with `apply` leaves the annotation as it was.
        is_current = without_nulls(stored) == without_nulls(given)
        return json.dumps(given) if is_current and stored != given and has_null(given) else None
    except (KeyError, TypeError, ValueError, RecursionError):
        return None


def _job(identity: _Identity, body: Body) -> Job | None:
    annotations, conditions = body["metadata"].get("annotations", {}), _conditions(body)
    number = annotations.get(RUN_ANNOTATION, "")
    if not (owner := _controller(body, kinds.PROFILE.name)) or not number.isdecimal():
        return None
    ends = [end for name in ("Complete", "Failed") if (end := conditions.get(name, {})).get("status") == "True"]
    return Job(
        *identity,
        owner,
        number=int(number),
        released=RELEASED_ANNOTATION in annotations,
        suspended=body["spec"].get("suspend", False),
        ending=ends[0].get("reason", "") if ends else None,
        complete=bool(ends) and ends[0]["type"] == "Complete",
        queue=body["metadata"].get("labels", {}).get(QUEUE_LABEL),
        template_digest=annotations.get(TEMPLATE_ANNOTATION),
        size_digest=annotations.get(SIZE_ANNOTATION),
    )


def _pod(identity: _Identity, body: Body) -> Pod | None:
    labels = body["metadata"].get("labels", {})
    is_tensorboard, job_uid = (
        labels.get(COMPONENT_LABEL) == TENSORBOARD,
        labels.get("batch.kubernetes.io/controller-uid"),
    )
    if not (owner := labels.get(PROFILE_UID_LABEL)) or not (job_uid or is_tensorboard):
        return None
    status, conditions = body.get("status", {}), _conditions(body)
    listed = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    containers = {container["name"]: container for container in listed}
    scheduled = conditions.get("PodScheduled", {})
    return Pod(
        *identity,
        owner,
        job_uid,
        body["metadata"].get("annotations", {}).get("batch.kubernetes.io/job-completion-index", "0") == "0",
        _time(body["metadata"].get("creationTimestamp")),
        body["spec"].get("nodeName"),
        status.get("phase", "Pending"),
        status.get("reason", ""),
        status.get("message", ""),
        (scheduled.get("reason", ""), scheduled.get("message", "")) if scheduled.get("status") == "False" else None,
        # A drain marks finished pods too.
        conditions.get("DisruptionTarget", {}).get("status") == "True" and status.get("phase") != "Succeeded",
        prepare=Container.read(containers.get(PREPARE, {})),
        profile=Container.read(containers.get(PROFILE, {})),
        publish=Container.read(containers.get(PUBLISH, {})),
        others={
            each["name"]: Container.read(containers.get(each["name"], {}))
            for each in body["spec"].get("initContainers", ())
            if each["name"] != PREPARE
        },
        scheduled=_time(scheduled.get("lastTransitionTime")) if scheduled.get("status") == "True" else None,
        orphaned=_controller(body, kinds.JOB.name) is None,
        queue=labels.get(QUEUE_LABEL),
        is_tensorboard=is_tensorboard,
        address=status.get("podIP"),
        roster=_roster(body),
    )


def _roster(body: Body) -> Roster | None:
    text = body["metadata"].get("annotations", {}).get(TRACE_ANNOTATION)
    try:
        return Roster.model_validate_json(text) if text else None
    except ValueError:
        return None


def _limit_range(identity: _Identity, body: Body) -> LimitRange:
    return LimitRange(*identity, identity[1], body["spec"].get("limits") or [])


def _claim(identity: _Identity, body: Body) -> Claim:
    modes = body["spec"].get("accessModes", ())
    shared, bound = "ReadWriteMany" in modes, "volumeName" in body["spec"]
    ours = body["metadata"].get("labels", {}).get(MANAGED_BY_LABEL) == MANAGER
    return Claim(
        *identity, claim_key(identity[1], identity[2]), not shared, shared or "ReadOnlyMany" in modes, bound, ours
    )


def claim_key(namespace: str, name: str) -> str:
    return f"{namespace}/{name}"


def _served(identity: _Identity, body: Body) -> Served | None:
    if not (owner := _controller(body, kinds.PROFILE.name)):
        return None
    metadata, status = body["metadata"], body.get("status", {})
    others = (entry for entry in metadata.get("managedFields", ()) if entry.get("manager") != MANAGER)
    rolled_out = status.get("observedGeneration") == metadata.get("generation") and status.get("updatedReplicas")
    conditions = _conditions(body)
    failing = (conditions[name] for name, bad in _TROUBLES if conditions.get(name, {}).get("status") == bad)
    return Served(
        *identity,
        owner,
        spec=json.dumps(body["spec"]),
        labels=metadata.get("labels", {}),
        annotations=metadata.get("annotations", {}),
        edited=any("f:spec" in entry.get("fieldsV1", {}) for entry in others),
        ready=bool(rolled_out and status.get("readyReplicas")),
        trouble=next((condition.get("message") for condition in failing), None),
    )


def _warning(identity: _Identity, body: Body) -> WarningEvent | None:
    subject = body.get("involvedObject", {}).get("uid")
    if not subject or body.get("reason") not in _TELLING_WARNINGS:
        return None
    return WarningEvent(*identity, subject, body["reason"], body.get("message", "")[:2000])


_READERS: dict[Kind, Callable[[_Identity, Body], Object | None]] = {
    kinds.PROFILE: _profile,
    kinds.JOB: _job,
    kinds.POD: _pod,
    kinds.CLAIM: _claim,
    kinds.DEPLOYMENT: _served,
    kinds.SERVICE: _served,
    kinds.LIMIT_RANGE: _limit_range,
    kinds.EVENT: _warning,
}
