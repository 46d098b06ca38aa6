"""Keeps TensorBoard as the spec asks, and says how it stands."""

import json
from datetime import datetime, timedelta
from typing import Any

from kubernetes.utils.quantity import parse_quantity

from modelprofile.api.children import TENSORBOARD_PORT, tensorboard_name
from modelprofile.api.spec import Spec
from modelprofile.api.status import Reason, Status

from .. import kinds
from ..children.tensorboard import GIVEN_KEYS_ANNOTATION, build_deployment, build_service
from ..children.volumes import destination
from ..config import Config
from ..kinds import Body, Kind
from ..plan import Create, Delete, Observed, Patch, Plan
from ..records import Served
from .admission import identity_objection
from .conditions import Aspect
from .state import quote
from .waiting import quote_refusal, scheduler_cause

_NO_RESULTS = Aspect(False, "NoResults", "TensorBoard starts when a run has finished.")


def serve(observed: Observed, spec: Spec, status: Status, config: Config, now: datetime, plan: Plan) -> Aspect | None:
    profile, name = observed.profile, tensorboard_name(observed.profile.name)
    existing = {
        kind: next((child for child in children if child.name == name), None)
        for kind, children in ((kinds.SERVICE, observed.services), (kinds.DEPLOYMENT, observed.deployments))
    }
    forbidden = _forbidden(spec, config) if spec.tensorboard.enabled else None
    if not spec.tensorboard.enabled or forbidden:
        plan.actions.extend(Delete(kind, child) for kind, child in existing.items() if child and not child.deleting)
        return forbidden
    for kind in existing:
        if refusal := observed.refusals.get((kind, name)):
            reason = Reason.NAME_CONFLICT if refusal.code == 409 else Reason.POD_REJECTED
            return Aspect(False, reason, f"TensorBoard's {kind.name} cannot be made: {quote(refusal.message)}.")

    idle = _why_idle(observed, spec, status, now, plan)
    # The Service goes first and alone: where its name is taken, no Deployment is left without one.
    if _converge(kinds.SERVICE, existing[kinds.SERVICE], build_service(profile, spec), plan):
        wanted = build_deployment(observed, spec, config, running=idle is None)
        _converge(kinds.DEPLOYMENT, existing[kinds.DEPLOYMENT], wanted, plan)
    deployment = existing[kinds.DEPLOYMENT]
    if not idle and deployment and not deployment.ready and (held := _why_held(observed, name)):
        return held
    if not idle and deployment and deployment.trouble and not deployment.ready:
        cause = quote_refusal(deployment.trouble)
        return Aspect(False, Reason.POD_REJECTED, f"The Deployment {name} has no ready pod: {cause}.")
    if idle or not deployment or not deployment.ready:
        return idle or Aspect(
            False, Reason.STARTING, f"{name} is starting; `kubectl modelprofile tensorboard` waits for it."
        )
    forward = f"kubectl -n {profile.namespace} port-forward svc/{name} {TENSORBOARD_PORT}:{TENSORBOARD_PORT}"
    return Aspect(True, "Serving", f"Open it with: {forward}")


def _why_held(observed: Observed, name: str) -> Aspect | None:
    for pod in (pod for pod in observed.tensorboard_pods if pod.unscheduled and not pod.deleting):
        assert pod.unscheduled
        reason, message = pod.unscheduled
        if reason != "SchedulingGated":
            return Aspect(False, Reason.UNSCHEDULABLE, f"No node can take {name} yet: {scheduler_cause(message)}.")
        if not pod.queue:
            return Aspect(False, Reason.QUEUED, f"A scheduling gate holds {name}.")
        return Aspect(False, Reason.QUEUED, f"Kueue holds {name} until the queue {pod.queue} has quota for it.")
    return None


def _forbidden(spec: Spec, config: Config) -> Aspect | None:
    if spec.tensorboard.expose not in config.policy.expose:
        return Aspect(
            False,
            Reason.INVALID_SPEC,
            f"TensorBoard has no login, and expose: {spec.tensorboard.expose} is not allowed here. Use one of "
            f"{', '.join(config.policy.expose)}, or ask for it to be added to the chart's policy.expose.",
        )
    state = identity_objection(spec, config)
    return Aspect(False, state.reason, state.message) if state else None


def _why_idle(observed: Observed, spec: Spec, status: Status, now: datetime, plan: Plan) -> Aspect | None:
    name = destination(observed, spec).claim
    claim, in_progress = observed.claims.get(name or ""), bool(status.job_name) and not status.finished
    if name and claim is None and status.finished:
        return Aspect(False, Reason.VOLUME_UNAVAILABLE, f"The claim {name} does not exist.")
    if (name and claim is None) or (not status.finished and not status.history):
        return _NO_RESULTS
    if claim and claim.deleting:
        return Aspect(False, Reason.VOLUME_UNAVAILABLE, f"The claim {name} is being deleted.")
    if claim and claim.single_node and (in_progress or name in observed.claims_in_use):
        return Aspect(False, "ClaimInUse", f"A run needs the single-node claim {name}; TensorBoard returns after it.")
    if not status.finished and not in_progress:
        return _NO_RESULTS
    if status.completion_time and spec.tensorboard.stop_after_seconds:
        stop = status.completion_time + timedelta(seconds=spec.tensorboard.stop_after_seconds)
        if now >= stop:
            return Aspect(False, "Stopped", "Set tensorboard.stopAfterSeconds to 0, or higher, to start it again.")
        plan.wake_by(stop)
    return None


def _converge(kind: Kind, actual: Served | None, wanted: Body, plan: Plan) -> bool:
    """Whether it exists."""
    if actual is None:
        plan.actions.append(Create(kind, wanted))
        return False
    metadata = wanted["metadata"]
    kept = [actual.labels, actual.annotations, json.loads(actual.spec)]
    intact = not actual.edited and _includes(kept, [metadata["labels"], metadata["annotations"], wanted["spec"]])
    given = actual.annotations.get(GIVEN_KEYS_ANNOTATION)
    if not (intact and given == metadata["annotations"].get(GIVEN_KEYS_ANNOTATION)) and not actual.deleting:
        # Labels and annotations that others added stay: load balancers are configured that way.
        ours = {GIVEN_KEYS_ANNOTATION, *(given or "").split(",")}
        labels, annotations = (
            {key: value for key, value in each.items() if key not in ours}
            for each in (actual.labels, actual.annotations)
        )
        changes = {
            "/spec": wanted["spec"],
            "/metadata/labels": labels | metadata["labels"],
            "/metadata/annotations": annotations | metadata["annotations"],
        }
        plan.actions.append(Patch(kind, actual, [{"op": "add", "path": at, "value": it} for at, it in changes.items()]))
    return True


def _includes(actual: Any, wanted: Any) -> bool:
    """Whether all that we set is still there; the server adds defaults and respells quantities."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(_includes(actual.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(actual) == len(wanted) and all(map(_includes, actual, wanted))
    try:
        return bool(actual == wanted or (not wanted and not actual) or parse_quantity(actual) == parse_quantity(wanted))
    except (ValueError, ArithmeticError):
        return False
