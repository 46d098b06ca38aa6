"""How a pod's run ended, judged by our own three containers so that an injected one changes nothing."""

from dataclasses import replace

from pydantic import ValidationError

from modelprofile.api.run import MORE_PUBLISH_MEMORY, RECORDER_STARTED, Verdict
from modelprofile.api.status import Phase, Reason

from ..records import Container, Pod
from .state import State, failed, one_line, quote

_TERMINATED = 128 + 15
_VERDICTS_OF_PODS = frozenset(Reason) - {
    Reason.STARTING,
    Reason.PROFILING,
    Reason.SUSPENDED,
    Reason.QUEUED,
    Reason.BASELINE_PENDING,
}


def success(pod: Pod) -> State | None:
    """Where an earlier pod of the Job published the run, prepare gives its verdict and ends the pod by failing."""
    for container in (pod.prepare, *([] if pod.publish.exit_code else [pod.publish])):
        verdict = _read_verdict(container)
        if verdict and verdict.reason is Reason.COMPLETED and verdict.folder and verdict.summary:
            return _as_state(Phase.SUCCEEDED, verdict, container)
    return None


def may_yet_publish(pod: Pod) -> bool:
    """publish outlasts the signal to stop once the workload is done, so a pod that is going can bring a result."""
    return pod.is_first and not pod.ended and pod.publish.state == "running"


def failure(pod: Pod) -> State | None:
    if pod.reason == "Evicted":  # For its own use of disk; eviction for the node's sake is a disruption.
        return failed(Reason.WORKLOAD_FAILED, f"The pod was evicted: {quote(pod.message)}. Raise that limit.")
    if pod.ended and pod.prepare.started is None and (state := _init_failure(pod)):
        return state
    if pod.prepare.ended and pod.prepare.exit_code:
        return _stage_failure(pod.prepare, "Preparing the run", Reason.WORKLOAD_FAILED)
    if (
        pod.profile.ended
        and pod.profile.exit_code
        and not pod.publish.ended
        and pod.profile.message != RECORDER_STARTED
    ):
        return _out_of_memory(pod) or failed(
            Reason.WORKLOAD_FAILED,
            f"The recorder could not start in {quote(pod.profile.image)}: {quote(pod.profile.message)}. "
            "Use an image with python3, 3.10 or newer, on its PATH.",
        )
    handed_over = not pod.is_first and pod.publish.exit_code == 0
    if (
        pod.publish.ended
        and not handed_over
        and (state := _stage_failure(pod.publish, "Publishing", Reason.PUBLISH_FAILED))
    ):
        # Only the kubelet knows why a process was killed.
        if killed := _out_of_memory(pod):
            return replace(state, reason=killed.reason, message=killed.message)
        return state
    return None


def was_turned_away(pod: Pod) -> bool:
    """The kubelet refused the pod, as it does when it has less room than the scheduler thought."""
    was_refused = pod.reason not in ("", "Evicted") or pod.message.startswith("Pod was rejected")
    return pod.phase == "Failed" and was_refused and pod.prepare.started is None


def lost_its_node(pod: Pod) -> bool:
    """After a hard reboot the runtime does not know how a container ended, and nothing has evicted the pod."""
    return any(
        each.ended and each.reason == "Unknown" and not _read_verdict(each)
        for each in (pod.prepare, pod.publish, *([] if pod.prepare.started else pod.others.values()))
    )


def keeps_running(pod: Pod) -> bool:
    """Whether the pod would keep its GPU although its run is over."""
    failed_early = pod.prepare.ended and pod.prepare.exit_code
    return not (pod.ended or failed_early or (pod.profile.ended and pod.publish.ended))


def _init_failure(pod: Pod) -> State | None:
    """Of those that ran, the last; sidecars before it were stopped because of it."""
    ran = [(name, each) for name, each in pod.others.items() if each.started or each.reason == "StartError"]
    if not ran or not ran[-1][1].exit_code:
        return None
    name, container = ran[-1]
    if container.reason == "OOMKilled":
        return failed(Reason.OOM_KILLED, f"The init container {name} ran out of memory. Raise its memory limit.")
    cause = quote(container.message[-600:]) or "no message"
    return failed(
        Reason.WORKLOAD_FAILED,
        f"The init container {name} ended with status {container.exit_code}: {cause}. Correct pod.initContainers.",
    )


def _out_of_memory(pod: Pod) -> State | None:
    if pod.profile.reason != "OOMKilled":
        return None
    return failed(
        Reason.OOM_KILLED,
        "The workload ran out of memory and was killed. Raise pod.resources.limits.memory, or use a smaller batch.",
    )


def _stage_failure(container: Container, doing: str, otherwise: Reason) -> State | None:
    verdict = _read_verdict(container)
    if verdict and verdict.reason is not Reason.COMPLETED:
        return _as_state(Phase.FAILED, verdict, container)
    if container.exit_code == _TERMINATED:
        return None  # Whatever stopped the pod shows on the pod or its Job.
    if container.reason == "OOMKilled":
        last_words = quote(container.message[-200:])
        return failed(otherwise, f"{doing} ran out of memory. {MORE_PUBLISH_MEMORY} {last_words}".strip())
    if container.message.startswith('{"reason"') and not container.message.endswith("}"):
        cause = "The kubelet cut the run's verdict short, as it does in a pod of over six containers"
        return failed(otherwise, f"{cause}. Any results are in the output. Turn off injected containers.")
    cause = quote(container.message[-600:]) or "no message"
    return failed(otherwise, f"{doing} ended with status {container.exit_code} ({cause}). See that container's log.")


def _as_state(phase: Phase, verdict: Verdict, container: Container) -> State:
    message = one_line(verdict.message) or "The run gave no message."
    return State(phase, verdict.reason, message, verdict, container.finished)


def _read_verdict(container: Container) -> Verdict | None:
    """The message is untrusted: anything that is not a verdict counts as none."""
    try:
        verdict = Verdict.model_validate_json(container.message) if container.ended else None
    except (ValidationError, UnicodeError):
        return None
    return verdict if verdict and verdict.reason in _VERDICTS_OF_PODS else None
