"""Creates a run's Job, and releases it once status names it and all that it needs is there."""

from modelprofile.api.children import MANAGED_BY_LABEL, MANAGER
from modelprofile.api.status import Reason

from .. import kinds
from ..children.claim import build_results_claim
from ..children.job import build_job, job_name, release_operations
from ..children.rendezvous import build_rendezvous, rendezvous_name
from ..plan import Create, Patch, Refresh
from ..records import Job
from .active_run import ActiveRun
from .admission import explain_refusal, objection, outside_objection, unshareable_claim
from .baselines import run_info
from .state import State, pending
from .targets import target_obstacle
from .waiting import NO_POD_YET


def create_job(active: ActiveRun) -> State:
    observed, spec, status, run = active.observed, active.spec, active.status, active.run
    if state := outside_objection(observed.profile, spec, active.config):
        run.forbidden = True
        return state
    if state := objection(spec) or unshareable_claim(spec, active.output, observed.claims):
        return state
    if spec.suspend:
        run.retry_at = None
        return pending(Reason.SUSPENDED, "The run is held back. Set suspend to false to start it.")
    if run.retry_at and not active.has_passed(run.retry_at):
        return pending(Reason(str(status.reason)), str(status.message))
    run.retry_at, name = None, job_name(observed.profile, run)
    if refusal := observed.refusals.get((kinds.JOB, name)):
        return explain_refusal("Job", refusal)
    job = next((job for job in observed.jobs if job.name == name), None)
    if job is None:
        if state := target_obstacle(active):
            return state
        info = run_info(observed, spec, status, name)
        active.plan.actions.append(Create(kinds.JOB, build_job(observed, spec, run, name, info, active.config)))
    elif job.queue and not (spec.queue_name or run.queue):
        # Kueue put it in the default queue, and admits it there without pods, which fixes its nodes too early.
        # Now that the queue is known, a Job that is kept out of it until its release takes this one's place.
        run.queue = job.queue
    else:
        status.job_name, run.job_uid = job.name, job.uid
    return NO_POD_YET


def release(active: ActiveRun, job: Job) -> State:
    """Reached only when the stored status names this Job."""
    observed, spec = active.observed, active.spec
    if refusal := observed.refusals.get((kinds.JOB, job.name)):
        return explain_refusal("Job", refusal)
    if active.output.is_ours and (state := _results_claim(active, str(active.output.claim))):
        return state
    if spec.nodes > 1 and (state := _rendezvous(active)):
        return state
    earlier_jobs = any(other is not job and other.released and other.ending is None for other in observed.jobs)
    if earlier_jobs or any(not pod.ended and pod.job_uid != job.uid for pod in observed.pods):
        return pending(Reason.STARTING, "Waiting for the previous run's pod to go.")
    if active.run.number > 1 and not observed.fresh:
        active.plan.actions.append(Refresh())
    else:
        active.plan.actions.append(Patch(kinds.JOB, job, release_operations(job, spec, active.run)))
    return NO_POD_YET


def _rendezvous(active: ActiveRun) -> State | None:
    observed, name = active.observed, rendezvous_name(active.observed.profile)
    if any(service.name == name for service in observed.services):
        return None
    if refusal := observed.refusals.get((kinds.SERVICE, name)):
        return explain_refusal("Service", refusal)
    active.plan.actions.append(Create(kinds.SERVICE, build_rendezvous(observed.profile, active.spec)))
    return NO_POD_YET


def _results_claim(active: ActiveRun, name: str) -> State | None:
    if refusal := active.observed.refusals.get((kinds.CLAIM, name)):
        return explain_refusal("results claim", refusal)
    claim = active.observed.claims.get(name)
    if claim is None:
        body = build_results_claim(active.observed, active.spec, name, active.config)
        active.plan.actions.append(Create(kinds.CLAIM, body))
        return NO_POD_YET
    if claim.deleting:
        return pending(Reason.VOLUME_UNAVAILABLE, f"The claim {name} is being deleted; a new one is made after that.")
    if not claim.ours:
        return pending(
            Reason.NAME_CONFLICT,
            f"The claim {name} exists and is not ours. Set output, rename the profile, or hand the claim over with "
            f"the label {MANAGED_BY_LABEL}={MANAGER}.",
        )
    return None
