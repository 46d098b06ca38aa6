"""Which run the spec asks for."""

import json
from datetime import datetime

from modelprofile.api.budget import Budget
from modelprofile.api.children import digest
from modelprofile.api.spec import Spec
from modelprofile.api.status import Reason, Run, Status

from ..plan import Observed
from .ending import may_yet_publish, success
from .history import inherited
from .schedule import is_due

_NEVER_REPEAT = {
    "tensorboard",
    "budget",
    "suspend",
    "start_timeout_seconds",
    "timeout_seconds",
    "labels",
    "annotations",
    "schedule",
    "time_zone",
    "keep_last",
}


def fingerprint(spec: Spec) -> str:
    # Without defaults, so that a field added by an upgrade changes nothing.
    settings = spec.model_dump(mode="json", exclude_defaults=True, exclude=_NEVER_REPEAT)
    return digest(json.dumps(settings, sort_keys=True))


def timeouts(spec: Spec) -> list[int]:
    return [spec.start_timeout_seconds, spec.timeout_seconds]


def retention(spec: Spec) -> str | None:
    budget = spec.budget or Budget()
    return digest(spec.keep_last, budget.max_slowdown_percent is None, budget.baseline) if spec.keep_last else None


def next_run(spec: Spec | None, stored: Status) -> Status:
    """The status of a run that has not begun; without a spec, of one that never can."""
    status = inherited(stored, spec)
    status.run = Run(number=stored.run.number + 1 if stored.run else 1, fingerprint="", timeouts=[])
    if spec:
        status.run.fingerprint, status.run.timeouts = fingerprint(spec), timeouts(spec)
        status.run.retention, status.run.gpus = retention(spec), spec.gpus * spec.nodes
    if last := stored.run:
        status.run.scheduled_time, status.run.rerun = last.scheduled_time, last.rerun
        is_restart = not stored.finished and last.fingerprint == status.run.fingerprint
        status.run.repeats = last.repeats if is_restart else None
    return status


def second_measurement(spec: Spec, over_budget: Status) -> Status:
    status = next_run(spec, over_budget)
    assert status.run and over_budget.run
    status.run.repeats = over_budget.run.number
    return status


def current_run(observed: Observed, spec: Spec, stored: Status, now: datetime) -> Status:
    """A copy of the stored status, or that of the next run when this one no longer answers the spec."""

    def new_run() -> Status:
        """Whatever its cause, it answers a tick and a request that are waiting."""
        status = next_run(spec, stored)
        assert status.run
        status.run.rerun = observed.profile.rerun or status.run.rerun
        status.run.scheduled_time = now if is_due(spec, stored, now) else status.run.scheduled_time
        return status

    if stored.run is None:
        return new_run()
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
    # A Job cannot be told that it would now remove runs that the user wants to keep.
    keeps_others = edited and stored.run.retention != retention(spec) and (stored.run.retention or not stored.job_name)
    stopped = (keeps_others or (spec.suspend and stored.job_name)) and not stored.finished and not has_result
    is_asked_for = stored.finished and observed.profile.rerun and observed.profile.rerun != stored.run.rerun
    if changed or new_limits or stopped or is_asked_for or is_due(spec, stored, now):
        return new_run()
    return stored.model_copy(update={"run": stored.run.model_copy(update={"fingerprint": fingerprint(spec)})})
