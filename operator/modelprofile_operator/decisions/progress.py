"""Moves an unfinished run on, and says how it stands."""

from dataclasses import replace
from datetime import timedelta

from modelprofile.api.run import PUBLISH_SECONDS, timeout_remedy
from modelprofile.api.status import Instance, Phase, Reason

from ..plan import Refresh
from ..records import Job, Pod
from . import ending, launch, waiting
from .active_run import ActiveRun
from .blocked import give_nodes_back, replace_outdated_job
from .disruption import Disrupted, Restart
from .runs import timeouts
from .state import State, failed, pending, quote
from .targets import introduce, withdraw_invitations

# The pod enforces its own limit and keeps the log; the operator steps in only when that has not happened.
_POD_TIMEOUT_GRACE = timedelta(seconds=30)
# Time for prepare to find that the run has been published already.
_PREPARE_GRACE = timedelta(seconds=15)


class Progress(ActiveRun):
    def advance(self) -> State:
        self.run.tools_image = self.config.image
        self.run.pull_secrets = [secret.name for secret in self.config.image_pull_secrets] or None
        self.run.timeouts = [self.spec.start_timeout_seconds, *self.run.timeouts[1:]]  # Only the other is in the pod.
        state = self._unlimited_state()
        if state.phase in (Phase.SUCCEEDED, Phase.FAILED):
            withdraw_invitations(self)
        if state.phase is not Phase.PENDING or state.reason is Reason.SUSPENDED:
            self.run.pending_since = self.run.retry_at = None
            return state
        self.run.pending_since = self.run.pending_since or self.now
        if self.has_passed(self.run.pending_since + timedelta(seconds=self.spec.start_timeout_seconds)):
            return self._timed_out(
                f"The run did not start within {self.spec.start_timeout_seconds} s; raise startTimeoutSeconds to try "
                f"again. It was {state.reason}: {state.message}"
            )
        return state

    def _unlimited_state(self) -> State:
        if not self.status.job_name:
            return launch.create_job(self)
        job = next((job for job in self.observed.jobs if job.uid == self.run.job_uid), None)
        pods = sorted((pod for pod in self.observed.pods if pod.job_uid == self.run.job_uid), key=lambda pod: pod.name)
        self.status.instances = [_instance(pod) for pod in pods] or None
        started = [each.started for pod in pods for each in (pod.prepare, *pod.others.values()) if each.started]
        self.status.start_time = min(started, default=self.status.start_time)
        if state := self._ending(job, pods):
            return state
        if job is None or job.deleting or job.ending is not None:
            return self._lost(job, pods)
        if not job.released:
            return launch.release(self, job)
        live = [pod for pod in pods if not pod.deleting and not pod.ended]
        if not live and (any(map(ending.may_yet_publish, pods)) or (pods and not job.suspended)):
            return _stopping(pods)
        if obstacle := self._obstacle(job, pods, live):
            state, blocked = obstacle
            replace_outdated_job(self, job, state)
            give_nodes_back(self, live, state, blocked)
            return state
        return self._live_state(live)

    def _ending(self, job: Job | None, pods: list[Pod]) -> State | None:
        departed = [pod for pod in self.observed.departed_pods if pod.job_uid == self.run.job_uid]
        if state := next(filter(None, map(ending.success, (*departed, *pods))), None):
            return state
        if job and (job.ending == "PodFailurePolicy" or any(pod.disrupted and pod.ended for pod in pods)):
            raise Disrupted(next((pod.message for pod in pods if pod.message), ""))
        if any(map(ending.lost_its_node, pods)):
            raise Disrupted("Its node restarted")
        if any(pod.disrupted for pod in pods):
            return pending(Reason.STARTING, "The run was evicted or preempted; it starts afresh when its pod is gone.")
        for pod in filter(ending.was_turned_away, pods):
            return self._turned_away(pod)
        failures = [(pod, state) for pod in pods if (state := ending.failure(pod))]
        # What a container reports while its pod is being deleted is the deletion's doing.
        telling = [self._on_node(pod, state) for pod, state in failures if not pod.deleting or state.verdict]
        return min(telling, key=lambda state: state.ended_at or self.now, default=None)

    def _on_node(self, pod: Pod, state: State) -> State:
        if self.spec.nodes == 1 or not pod.node:
            return state
        return replace(state, message=f"On the node {pod.node}, in the pod {pod.name}: {state.message}")

    def _turned_away(self, pod: Pod) -> State:
        if self.has_passed((pod.created or self.now) + _POD_TIMEOUT_GRACE):
            raise Restart
        return pending(
            Reason.POD_REJECTED, f"The node {pod.node} refused the pod: {quote(pod.message)}. It is retried."
        )

    def _lost(self, job: Job | None, pods: list[Pod]) -> State:
        if any(map(ending.may_yet_publish, pods)) and not self._is_overdue(pods):
            return _stopping(pods)
        if not self.observed.fresh:
            self.plan.actions.append(Refresh())
        name, path = self.status.job_name, self.output.path
        if job and job.complete:
            what = f"The run finished, but its pod was deleted before its result was read. Its folder is in {path}."
        elif job and not job.deleting:
            what = f"The pod of the Job {name} was deleted or stopped before its result was read."
        else:
            what = f"The Job {name} was deleted before its result was read."
        return failed(Reason.JOB_DELETED, f"{what} Change runId to run again.")

    def _obstacle(self, job: Job, pods: list[Pod], live: list[Pod]) -> tuple[State, Pod | None] | None:
        """What keeps the run from starting, and the pod that it is about."""
        if not live or (len(pods) < self.spec.nodes and not any(pod.profile.ended for pod in live)):
            return waiting.without_pod(job, self.observed.warnings), None
        if any(pod.node is None for pod in live) and (state := waiting.unprovisioned(self.observed)):
            return state, None
        for pod in live:
            if state := waiting.obstacle(pod, self.spec, self.observed.warnings, self.now, self.plan):
                return self._on_node(pod, state), pod
        # A resumed Job does not start the nodes that had finished, and the others would wait for them.
        for pod in live if any(pod.phase == "Succeeded" for pod in pods) else ():
            if pod.prepare.started and not pod.prepare.ended and self.has_passed(pod.prepare.started + _PREPARE_GRACE):
                raise Restart
        return None

    def _live_state(self, pods: list[Pod]) -> State:
        if unstarted := next((pod for pod in pods if pod.profile.started is None), None):
            return self._starting(unstarted)
        if self._is_overdue(pods):
            remedy = timeout_remedy(self.spec.script)
            return self._timed_out(f"The run took more than {self.spec.timeout_seconds} s. {remedy}")
        return introduce(self, pods[0]) or _profiling(pods)

    def _starting(self, pod: Pod) -> State:
        if not pod.node:
            scheduler = f" by {self.spec.pod.scheduler_name}" if self.spec.pod.scheduler_name else ""
            return pending(Reason.STARTING, f"The run's pod is being scheduled{scheduler}.")
        running = [(name, each.started) for name, each in pod.others.items() if each.started and not each.ended]
        if pod.prepare.started or not running:
            return pending(Reason.STARTING, f"The run's pod is starting on {pod.node}.")
        name, since = running[-1]
        if self.has_passed(since + timedelta(seconds=self.spec.timeout_seconds)):
            cause = f"The init container {name} was still running after {self.spec.timeout_seconds} s."
            remedy = "Raise timeoutSeconds or, if it is a sidecar, give it restartPolicy: Always."
            return self._on_node(pod, self._timed_out(f"{cause} {remedy}"))
        return pending(Reason.STARTING, f"Waiting for the init container {name} on {pod.node}.")

    def _is_overdue(self, pods: list[Pod]) -> bool:
        # Once the workload has ended, only publishing is left, which has a limit of its own.
        deadlines = (
            pod.profile.finished + timedelta(seconds=PUBLISH_SECONDS)
            if pod.profile.finished
            else (pod.profile.started or self.now) + timedelta(seconds=self.spec.timeout_seconds)
            for pod in pods
        )
        return self.has_passed(max(deadlines) + _POD_TIMEOUT_GRACE)

    def _timed_out(self, message: str) -> State:
        self.run.timeouts = timeouts(self.spec)
        return failed(Reason.TIMED_OUT, message)


def _profiling(pods: list[Pod]) -> State:
    return State(Phase.RUNNING, Reason.PROFILING, f"Profiling on {', '.join(sorted({str(p.node) for p in pods}))}.")


def _stopping(pods: list[Pod]) -> State:
    if any(pod.profile.ended and ending.may_yet_publish(pod) for pod in pods):
        return _profiling(pods)
    return pending(Reason.STARTING, "The run's pod is stopping.")


def _instance(pod: Pod) -> Instance:
    restarts = pod.prepare.restarts + pod.profile.restarts + pod.publish.restarts
    state = "Terminating" if pod.deleting and not pod.ended else pod.phase
    return Instance(name=pod.name, state=state, restarts=restarts, node=pod.node)
