"""Removes Jobs and pods that no run needs.

It goes by the stored status alone: that is never ahead of the truth, so even a stale operator removes nothing in use.
"""

from datetime import datetime, timedelta

from modelprofile.api.status import Status

from .. import kinds
from ..children.job import job_name
from ..plan import Delete, Observed, Plan
from ..records import Job
from .ending import keeps_running

# Time for a pod whose containers have ended to say so; one that does not is kept alive by an injected sidecar.
_LINGERING = timedelta(seconds=20)


def clean_up(observed: Observed, stored: Status, now: datetime, plan: Plan) -> None:
    if stored.run is None:
        return
    for job in observed.jobs:
        if job.uid == stored.run.job_uid:
            unwanted = stored.finished and (_pins_claim(observed) or _would_go_on(job, observed, stored, now, plan))
        elif stored.run.queue and job.name == job_name(observed.profile, stored.run.model_copy(update={"queue": None})):
            unwanted = True  # It served to find the queue.
        else:
            unwanted = job.number < stored.run.number or (job.number == stored.run.number and bool(stored.job_name))
        if unwanted and not job.deleting:
            plan.actions.append(Delete(kinds.JOB, job))
    # Deleting a Job through the API orphans its pods unless told otherwise.
    orphans = (pod for pod in observed.pods if pod.orphaned and not pod.deleting and not pod.ended)
    plan.actions.extend(Delete(kinds.POD, pod) for pod in orphans)


def _pins_claim(observed: Observed) -> bool:
    """Kubernetes deletes no claim that a pod names, even a pod that has ended. Its log is in the results too."""
    return any(claim.deleting for claim in observed.claims.values())


def _would_go_on(job: Job, observed: Observed, stored: Status, now: datetime, plan: Plan) -> bool:
    """A Job that has ended is kept, for its pod's logs."""
    pods = [pod for pod in observed.pods if pod.job_uid == job.uid]
    if job.ending is not None:
        return False
    # Resumed, or left without its pod, the Job would make another.
    own = {instance.name for instance in stored.instances or ()}
    if job.suspended or not pods or any(pod.deleting or pod.name not in own for pod in pods):
        return True
    if all(pod.ended for pod in pods):
        return False
    # Without a start time no container ever ran, so there is no log to lose.
    if not stored.start_time or (not stored.results_path and any(map(keeps_running, pods))):
        return True
    deadline = (stored.completion_time or now) + _LINGERING
    if now < deadline:
        plan.wake_by(deadline)
    return now >= deadline
