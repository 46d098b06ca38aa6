"""Finds the pods of spec.target, and introduces them and the run's collector to each other."""

from datetime import UTC, datetime, timedelta

from modelprofile.api.base import Record
from modelprofile.api.status import Reason
from modelprofile.api.target import (
    COLLECTOR_PORT,
    MOST_PODS,
    TRACE_ANNOTATION,
    TRACEABLE_LABEL,
    Invitation,
    InvitedPod,
    Roster,
    Target,
)

from .. import kinds
from ..kinds import Body
from ..plan import FindTargets, Patch
from ..records import Object, Pod
from ..target_pods import TargetContainer, TargetPod
from .active_run import ActiveRun
from .state import State, failed, pending, quote

_LOOKING = pending(Reason.STARTING, "Looking for the target's pods.")
# Other people's pods are not watched.
_LOOK_AGAIN = timedelta(seconds=2)
_INVITATION_SECONDS = 120
_REMINDERS, _REMINDER_SECONDS = 4, 3
_MOST_BYTES = 1 << 30
# A trace takes about nine times its size in the job's own memory, and going over a disk limit evicts the pod.
_MEMORY_SHARE, _DISK_SHARE = 1 / 64, 1 / 8
_PATH = f"/metadata/annotations/{TRACE_ANNOTATION.replace('/', '~1')}"


def target_obstacle(active: ActiveRun) -> State | None:
    """Why the pods cannot be traced now, if the run has a target."""
    target, found = active.spec.target, active.observed.targets
    if not target:
        return None
    if found is None:
        active.plan.actions.append(FindTargets(target))
        return _LOOKING
    if not (pods := _running(found)):
        if starting := next((pod for pod in found if pod.phase == "Pending" and not pod.deleting), None):
            active.plan.wake_by(active.now + _LOOK_AGAIN)
            return pending(Reason.STARTING, f"Waiting for the pod {starting.name} to start.")
        what = f"is named {target.pod}" if target.pod else f"has the labels {quote(target.label_selector())}"
        return failed(
            Reason.TARGET_NOT_FOUND,
            f"No running pod of this namespace {what}. Correct target, or run again once it is running.",
        )
    if len(pods) > MOST_PODS:
        return failed(Reason.INVALID_SPEC, f"{len(pods)} pods match, of at most {MOST_PODS}. Narrow target.selector.")
    return next(filter(None, (_objection(pod, target) for pod in pods)), None)


def introduce(active: ActiveRun, collector: Pod) -> State | None:
    """Each pod gets an invitation, and then the collector their list. None once that is done."""
    target, observed = active.spec.target, active.observed
    if not target or not collector.is_collecting:
        return None
    if collector.roster:
        _remind(active, target, collector, collector.roster)
        return None
    if not collector.address:
        return pending(Reason.STARTING, "Waiting for the run's pod to get an address.")
    if state := target_obstacle(active):
        return state
    pods = _running(observed.targets or [])
    for pod in (*pods, collector):
        if refusal := observed.refusals.get((kinds.POD, pod.name)):
            cause = f"The pod {pod.name} could not be annotated: {quote(refusal.message)}."
            return failed(Reason.TARGET_NOT_TRACEABLE, f"{cause} Let the operator set {TRACE_ANNOTATION}.")
    own = {pod.uid: pod.invitation for pod in pods if pod.invitation and pod.invitation.collector == collector.uid}
    if taken := next((pod for pod in pods if pod.traced_by and pod.uid not in own), None):
        active.plan.wake_by(active.now + _LOOK_AGAIN)
        cause = f"The profile {taken.traced_by} is tracing the pod {taken.name}."
        return pending(Reason.QUEUED, f"{cause} This run starts when that one has its traces, or is deleted.")
    token, now = next((each.token for each in own.values()), observed.random_token), active.now.timestamp()
    meeting = {"address": collector.address, "port": COLLECTOR_PORT, "token": token}
    valid = {uid for uid, each in own.items() if each.token == token and each.expires > now + _INVITATION_SECONDS / 2}
    # All runs go in the order of the pods' names, so no two can each hold a pod that the other waits for.
    for pod in (uninvited := [pod for pod in pods if pod.uid not in valid]):
        invitation = Invitation(**meeting, pod=pod.name, expires=now + _INVITATION_SECONDS, collector=collector.uid)
        first = [] if pod.has_annotations else [{"op": "add", "path": "/metadata/annotations", "value": {}}]
        active.plan.actions.append(_patch_unchanged(pod, *first, _set(invitation)))
    if not uninvited:
        waiting = [pod.name for pod in observed.targets or () if pod.phase == "Pending" and not pod.deleting]
        notes = [f"Left out, since they had not started: {quote(', '.join(waiting))}."] if waiting else []
        roster = Roster(**meeting, pods=[_invited(pod, target) for pod in pods], notes=notes, written_at=now)
        active.plan.actions.append(_patch_unchanged(collector, _set(roster)))
    return _LOOKING


def _remind(active: ActiveRun, target: Target, collector: Pod, roster: Roster) -> None:
    """Now and then a kubelet misses a change of an annotation, until the next change or for a minute."""
    observed, now = active.observed, active.now.timestamp()
    if roster.reminders >= _REMINDERS or any(kind is kinds.POD for kind, _ in observed.refusals):
        return
    if not active.has_passed(datetime.fromtimestamp(roster.written_at + _REMINDER_SECONDS, UTC)):
        return
    if observed.targets is None:
        active.plan.actions.append(FindTargets(target))
        return
    for pod in _running(observed.targets):
        if pod.invitation and pod.invitation.collector == collector.uid:
            renewed = pod.invitation.model_copy(update={"expires": now + _INVITATION_SECONDS})
            active.plan.actions.append(_patch_unchanged(pod, _set(renewed)))
    again = roster.model_copy(update={"written_at": now, "reminders": roster.reminders + 1})
    active.plan.actions.append(_patch_unchanged(collector, _set(again)))


def withdraw_invitations(active: ActiveRun) -> None:
    """As a run ends. One that is missed, as when the profile is deleted, expires."""
    observed = active.observed
    collectors = {pod.uid for pod in (*observed.pods, *observed.departed_pods)}
    if not active.spec.target or not collectors:
        return
    if observed.targets is None:
        active.plan.actions.append(FindTargets(active.spec.target))
    for pod in observed.targets or ():
        if pod.invitation and pod.invitation.collector in collectors and (kinds.POD, pod.name) not in observed.refusals:
            active.plan.actions.append(_patch_unchanged(pod, {"op": "remove", "path": _PATH}))


def _running(pods: list[TargetPod]) -> list[TargetPod]:
    return [pod for pod in pods if pod.phase == "Running" and not pod.deleting]


def _chosen(pod: TargetPod, target: Target) -> list[TargetContainer]:
    return [each for each in pod.containers if target.container in (None, each.name)]


def _objection(pod: TargetPod, target: Target) -> State | None:
    if not pod.is_traceable:
        return failed(
            Reason.TARGET_NOT_TRACEABLE,
            f"The pod {pod.name} lacks the label {TRACEABLE_LABEL}=true, or the sidecar that this label brings when "
            "a pod is created. Put the label on its template or namespace, and create it again. Where the cluster "
            "has no MutatingAdmissionPolicy, `kubectl modelprofile patch` adds both.",
        )
    if not (chosen := _chosen(pod, target)):
        names = quote(", ".join(each.name for each in pod.containers))
        cause = f"The pod {pod.name} has no container {target.container}, only {names}."
        return failed(Reason.TARGET_NOT_FOUND, f"{cause} Correct target.container.")
    if not any(each.folder for each in chosen):
        cause = f"The container {chosen[0].name} of the pod {pod.name} does not call our sidecar."
        return failed(Reason.TARGET_NOT_TRACEABLE, f"{cause} Remove its own KINETO_ variables, and create it again.")
    return None


def _invited(pod: TargetPod, target: Target) -> InvitedPod:
    containers = [each for each in _chosen(pod, target) if each.folder]
    bounds = [each.memory_limit * _MEMORY_SHARE for each in containers if each.memory_limit]
    bounds += [pod.disk_limit * _DISK_SHARE] if pod.disk_limit else []
    names = {str(each.folder): each.name for each in containers}
    return InvitedPod(name=pod.name, containers=names, most_bytes=int(min([_MOST_BYTES, *bounds])))


def _set(content: Record) -> Body:
    return {"op": "add", "path": _PATH, "value": content.to_json()}


def _patch_unchanged(pod: Object, *operations: Body) -> Patch:
    """The version makes it a compare-and-swap, so that two runs cannot both take a pod."""
    version = {"op": "replace", "path": "/metadata/resourceVersion", "value": str(pod.version)}
    return Patch(kinds.POD, pod, [version, *operations])
