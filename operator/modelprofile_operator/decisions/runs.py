"""Which run the spec asks for."""

import json

from modelprofile.api.children import digest
from modelprofile.api.spec import Spec
from modelprofile.api.status import Reason, Run, Status

from ..plan import Observed
from .ending import may_yet_publish, success
from .history import inherited

_NEVER_REPEAT = {
    "tensorboard",
    "budget",
    "suspend",
    "start_timeout_seconds",
    "timeout_seconds",
    "labels",
    "annotations",
}


def fingerprint(spec: Spec) -> str:
    # Without defaults, so that a field added by an upgrade changes nothing.
    settings = spec.model_dump(mode="json", exclude_defaults=True, exclude=_NEVER_REPEAT)
    return digest(json.dumps(settings, sort_keys=True))


def timeouts(spec: Spec) -> list[int]:
    return [spec.start_timeout_seconds, spec.timeout_seconds]


def next_run(spec: Spec | None, stored: Status) -> Status:
    """The status of a run that has not begun; without a spec, of one that never can."""
    status = inherited(stored)
    status.run = Run(number=stored.run.number + 1 if stored.run else 1, fingerprint="", timeouts=[])
    if spec:
        status.run.fingerprint, status.run.timeouts, status.run.gpus = (
            fingerprint(spec),
            timeouts(spec),
            spec.gpus * spec.nodes,
        )
    return status


def current_run(observed: Observed, spec: Spec, stored: Status) -> Status:
    """A copy of the stored status, or that of the next run when this one no longer answers the spec."""
    if stored.run is None:
        return next_run(spec, stored)
    # A default that an upgrade changed alters the fingerprint but not the generation.
    edited = stored.observed_generation != observed.profile.generation
    changed = edited and stored.run.fingerprint != fingerprint(spec)
    new_limits = stored.run.timeouts != timeouts(spec) and (stored.reason == Reason.TIMED_OUT or not stored.job_name)
    # It may have finished while the operator was away, or have only publishing left.
    has_result = any(
        success(pod) or (pod.profile.ended and may_yet_publish(pod))
        for pod in (*observed.pods, *observed.departed_pods)
        if pod.job_uid == stored.run.job_uid
    )
    stopped = spec.suspend and stored.job_name and not stored.finished and not has_result
    if changed or new_limits or stopped:
        return next_run(spec, stored)
    return stored.model_copy(update={"run": stored.run.model_copy(update={"fingerprint": fingerprint(spec)})})
