"""A run that cannot start gets a new Job when that could help, and does not keep a node while it waits."""

from datetime import timedelta

from modelprofile.api.status import Reason

from ..children.job import build_job
from ..records import SIZE_ANNOTATION, TEMPLATE_ANNOTATION, Job, Pod
from .active_run import ActiveRun
from .baselines import run_info
from .disruption import Restart
from .state import State, pending

_CURABLE = (Reason.POD_REJECTED, Reason.IMAGE_PULL_FAILED, Reason.UNSCHEDULABLE)
# An autoscaler needs this much longer to bring the other nodes of a run.
_PATIENCE_WITH_OTHER_NODES = 5
_LONGEST_PAUSE = timedelta(minutes=15)


def replace_outdated_job(active: ActiveRun, job: Job, state: State) -> None:
    """A Job cannot be changed, so corrected labels, chart values or LimitRanges reach the run only in a new one."""
    if state.reason in _CURABLE:
        annotation, built = TEMPLATE_ANNOTATION, job.template_digest
    elif state.reason is Reason.QUEUED and job.size_digest and not active.status.start_time:
        # A new Job goes to the back of its queue, so only what can keep it from being admitted counts.
        annotation, built = SIZE_ANNOTATION, job.size_digest
    else:
        return
    info = run_info(active.observed, active.spec, active.status, job.name)
    wanted = build_job(active.observed, active.spec, active.run, job.name, info, active.config)
    if wanted["metadata"]["annotations"][annotation] != built:
        raise Restart


def give_nodes_back(active: ActiveRun, pods: list[Pod], state: State, blocked: Pod | None) -> None:
    """`blocked` is the pod that `state` is about, if that exists."""
    patience = timedelta(seconds=active.config.stuck_pod_seconds)
    if blocked and blocked.node:
        pods = [blocked]
    else:
        patience *= _PATIENCE_WITH_OTHER_NODES
    since = min((pod.scheduled for pod in pods if pod.scheduled), default=None)
    if since is None or not active.has_passed(since + patience):
        return
    waited = active.now - (active.run.pending_since or since)
    retry_at = active.now + min(max(waited, patience), _LONGEST_PAUSE)
    message = f"{state.message} The run gave its node back, and is tried again at {retry_at:%H:%M:%S} UTC."
    raise Restart(pending(state.reason, message), retry_at)
