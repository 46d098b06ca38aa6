"""Moves an unfinished run on, and says how it stands."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from modelprofile.api.children import MANAGED_BY_LABEL, MANAGER
from modelprofile.api.run import PUBLISH_SECONDS
from modelprofile.api.spec import Spec
from modelprofile.api.status import Instance, Phase, Reason, Run, Status

from .. import kinds
from ..children.claim import build_results_claim
from ..children.job import build_job, job_name, release_operations
from ..children.rendezvous import build_rendezvous, rendezvous_name
from ..children.volumes import destination
from ..config import Config
from ..plan import Create, Observed, Patch, Plan, Refresh
from ..records import Job, Pod
from . import ending, waiting
from .admission import explain_refusal, objection, unshareable_claim
from .disruption import Disrupted
from .runs import timeouts
from .state import State, failed, pending, quote

# The pod enforces its own limit and keeps the log; the operator steps in only when that has not happened.
_POD_TIMEOUT_GRACE = timedelta(seconds=30)


@dataclass
class Progress:
    observed: Observed
    spec: Spec
    status: Status
    """Updated in place."""
    config: Config
    now: datetime
    plan: Plan

    @property
    def run(self) -> Run:
        assert self.status.run
        return self.status.run

    def advance(self) -> State:
        self.run.tools_image = self.config.image
        self.run.pull_secrets = [secret.name for secret in self.config.image_pull_secrets] or None
        self.run.timeouts = [self.spec.start_timeout_seconds, *self.run.timeouts[1:]]  # Only the other is in the pod.
        state = self._unlimited_state()
        if state.phase is not Phase.PENDING or state.reason is Reason.SUSPENDED:
            self.run.pending_since = None
            return state
        self.run.pending_since = self.run.pending_since or self.now
        if self._has_passed(self.run.pending_since + timedelta(seconds=self.spec.start_timeout_seconds)):
            return self._timed_out(
                f"The run did not start within {self.spec.start_timeout_seconds} s; raise startTimeoutSeconds to try "
                f"again. It was {state.reason}: {state.message}"
            )
        return state

    def _unlimited_state(self) -> State:
        if not self.status.job_name:
            return self._create_job()
        job = next((job for job in self.observed.jobs if job.uid == self.run.job_uid), None)
        pods = sorted((pod for pod in self.observed.pods if pod.job_uid == self.run.job_uid), key=lambda pod: pod.name)
        self.status.instances = [_instance(pod) for pod in pods] or None
        started = [pod.prepare.started for pod in pods if pod.prepare.started]
        self.status.start_time = min(started, default=self.status.start_time)
        if state := self._ending(job, pods):
            return state
        if job is None or job.deleting or job.ending is not None:
            return self._lost(job)
        if not job.released:
            return self._release(job)
        if live := [pod for pod in pods if not pod.deleting and not pod.ended]:
            if len(pods) < self.spec.nodes and not any(pod.profile.ended for pod in live):
                return waiting.without_pod(job, self.observed.complaints)
            return self._live_state(live)
        if pods and not job.suspended:
            return pending(Reason.STARTING, "The run's pod is stopping.")
        return waiting.without_pod(job, self.observed.complaints)

    def _create_job(self) -> State:
        output = destination(self.observed.profile.name, self.spec)
        if state := objection(self.spec, self.config) or unshareable_claim(self.spec, output, self.observed.claims):
            return state
        if self.spec.suspend:
            return pending(Reason.SUSPENDED, "The run is held back. Set suspend to false to start it.")
        profile, name = self.observed.profile, job_name(self.observed.profile, self.run)
        if refusal := self.observed.refusals.get((kinds.JOB, name)):
            return explain_refusal("Job", refusal)
        if job := next((job for job in self.observed.jobs if job.name == name), None):
            self.status.job_name, self.run.job_uid = job.name, job.uid
        else:
            self.plan.actions.append(Create(kinds.JOB, build_job(profile, self.spec, self.run, self.config)))
        return waiting.NO_POD_YET

    def _release(self, job: Job) -> State:
        """Reached only when the stored status names this Job."""
        observed, output = self.observed, destination(self.observed.profile.name, self.spec)
        if refusal := observed.refusals.get((kinds.JOB, job.name)):
            return explain_refusal("Job", refusal)
        if output.is_ours and (state := self._results_claim(str(output.claim))):
            return state
        if self.spec.nodes > 1 and (state := self._rendezvous()):
            return state
        earlier_jobs = any(other is not job and other.released and other.ending is None for other in observed.jobs)
        if earlier_jobs or any(not pod.ended and pod.job_uid != job.uid for pod in observed.pods):
            return pending(Reason.STARTING, "Waiting for the previous run's pod to go.")
        if self.run.number > 1 and not observed.fresh:
            self.plan.actions.append(Refresh())
        else:
            self.plan.actions.append(Patch(kinds.JOB, job, release_operations(job, self.spec)))
        return waiting.NO_POD_YET

    def _rendezvous(self) -> State | None:
        profile = self.observed.profile
        if any(service.name == rendezvous_name(profile) for service in self.observed.services):
            return None
        if refusal := self.observed.refusals.get((kinds.SERVICE, rendezvous_name(profile))):
            return explain_refusal("Service", refusal)
        self.plan.actions.append(Create(kinds.SERVICE, build_rendezvous(profile)))
        return waiting.NO_POD_YET

    def _results_claim(self, name: str) -> State | None:
        if refusal := self.observed.refusals.get((kinds.CLAIM, name)):
            return explain_refusal("results claim", refusal)
        claim = self.observed.claims.get(name)
        if claim is None:
            body = build_results_claim(self.observed.profile.namespace, name, self.spec.nodes, self.config)
            self.plan.actions.append(Create(kinds.CLAIM, body))
            return waiting.NO_POD_YET
        if claim.deleting:
            return pending(
                Reason.VOLUME_UNAVAILABLE, f"The claim {name} is being deleted; a new one is made after that."
            )
        if not claim.ours:
            return pending(
                Reason.NAME_CONFLICT,
                f"The claim {name} exists and is not ours. Set output, rename the profile, or hand the claim over with "
                f"the label {MANAGED_BY_LABEL}={MANAGER}.",
            )
        return None

    def _ending(self, job: Job | None, pods: list[Pod]) -> State | None:
        if state := next(filter(None, map(ending.success, pods)), None):
            return state
        if job and (job.ending == "PodFailurePolicy" or any(pod.disrupted and pod.ended for pod in pods)):
            raise Disrupted(next((pod.message for pod in pods if pod.message), ""), had_started=True)
        if any(map(ending.lost_its_node, pods)):
            raise Disrupted("Its node restarted", had_started=True)
        # Resumed, the Job would not start the nodes that had finished, and the others would wait for them.
        if job and job.suspended and self.spec.nodes > 1 and self.status.start_time:
            raise Disrupted("Its Job was suspended", had_started=True)
        if any(pod.disrupted for pod in pods):
            return pending(Reason.STARTING, "The run was evicted or preempted; it starts afresh when its pod is gone.")
        for pod in filter(ending.was_turned_away, pods):
            return self._turned_away(pod)
        failures = [(pod, state) for pod in pods if (state := ending.failure(pod))]
        # What a container reports while its pod is being deleted is the deletion's doing.
        telling = [state for pod, state in failures if not pod.deleting or state.verdict]
        return min(telling, key=lambda state: state.ended_at or self.now, default=None)

    def _turned_away(self, pod: Pod) -> State:
        if self._has_passed((pod.created or self.now) + _POD_TIMEOUT_GRACE):
            raise Disrupted(pod.message, had_started=False)
        return pending(
            Reason.POD_REJECTED, f"The node {pod.node} refused the pod: {quote(pod.message)}. It is retried."
        )

    def _lost(self, job: Job | None) -> State:
        if not self.observed.fresh:
            self.plan.actions.append(Refresh())
        name, path = self.status.job_name, destination(self.observed.profile.name, self.spec).path
        if job and job.complete:
            what = f"The run finished, but its pod was deleted before its result was read. Its folder is in {path}."
        elif job and not job.deleting:
            what = f"The pod of the Job {name} was deleted or stopped before the run finished."
        else:
            what = f"The Job {name} was deleted before its result was read."
        return failed(Reason.JOB_DELETED, f"{what} Change runId to run again.")

    def _live_state(self, pods: list[Pod]) -> State:
        if any(pod.node is None for pod in pods) and (state := waiting.unprovisioned(self.observed)):
            return state
        for pod in pods:
            if state := waiting.obstacle(pod, self.spec, self.observed.complaints, self.now, self.plan):
                return state
        if unstarted := next((pod for pod in pods if pod.profile.started is None), None):
            doing = f"is starting on {unstarted.node}" if unstarted.node else "is being scheduled"
            return pending(Reason.STARTING, f"The run's pod {doing}.")
        # Once the workload has ended, only publishing is left, which has a limit of its own.
        deadlines = (
            pod.profile.finished + timedelta(seconds=PUBLISH_SECONDS)
            if pod.profile.finished
            else (pod.profile.started or self.now) + timedelta(seconds=self.spec.timeout_seconds)
            for pod in pods
        )
        if self._has_passed(max(deadlines) + _POD_TIMEOUT_GRACE):
            return self._timed_out(f"The run took more than {self.spec.timeout_seconds} s. Raise timeoutSeconds.")
        return State(Phase.RUNNING, Reason.PROFILING, f"Profiling on {', '.join(sorted({str(p.node) for p in pods}))}.")

    def _timed_out(self, message: str) -> State:
        self.run.timeouts = timeouts(self.spec)
        return failed(Reason.TIMED_OUT, message)

    def _has_passed(self, moment: datetime) -> bool:
        if self.now < moment:
            self.plan.wake_by(moment)
        return self.now >= moment


def _instance(pod: Pod) -> Instance:
    restarts = pod.prepare.restarts + pod.profile.restarts + pod.publish.restarts
    state = "Terminating" if pod.deleting and not pod.ended else pod.phase
    return Instance(name=pod.name, state=state, restarts=restarts, node=pod.node)
