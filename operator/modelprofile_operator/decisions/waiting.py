"""Why a run has not started. All of these can heal, so the run stays Pending."""

import re
from datetime import datetime, timedelta

from modelprofile.api.spec import Spec
from modelprofile.api.status import Reason

from ..plan import Observed, Plan
from ..records import Complaint, Job, Pod
from .state import State, pending, quote

_PULL_FAILURES = (
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
)
_ABOUT_VOLUMES = re.compile(r"persistentvolume|volume node affinity|volume zone|free storage", re.IGNORECASE)
_USUAL_BINDING_TIME = timedelta(seconds=3)
NO_POD_YET = pending(Reason.STARTING, "Waiting for the run's pod to be created.")


def without_pod(job: Job, complaints: list[Complaint]) -> State:
    if job.suspended and job.queue:
        return pending(
            Reason.QUEUED,
            f"Waiting for Kueue to admit the run from the queue {job.queue}. If that takes too long, check "
            "that the queue exists and has quota.",
        )
    if job.suspended:
        return pending(Reason.QUEUED, f"Something else suspended the Job {job.name}; resume it there.")
    if complaint := _latest(complaints, job.uid):
        cause = quote_refusal(complaint.message)
        return pending(
            Reason.POD_REJECTED,
            f"The run's pod was refused: {cause}. Raise the quota, or change spec.pod to fit the policy.",
        )
    return NO_POD_YET


def quote_refusal(message: str) -> str:
    """Each attempt names another pod, which would rewrite status every time."""
    return quote(re.sub(r'^.*?pods? "[^"]*" is ', "", message))


def obstacle(pod: Pod, spec: Spec, complaints: list[Complaint], now: datetime, plan: Plan) -> State | None:
    if pod.unscheduled:
        return _unscheduled(pod, spec, now, plan)
    for container in (pod.prepare, pod.profile, pod.publish):
        if container.reason in _PULL_FAILURES:
            field = "spec.image" if container is pod.profile and spec.image else "the chart's image values"
            cause = quote(re.sub(r'^Back-off pulling image "[^"]*"(: ErrImagePull: )?', "", container.message))
            return pending(
                Reason.IMAGE_PULL_FAILED,
                f"The image {quote(container.image)} cannot be pulled: {cause or container.reason}. "
                f"Check {field} and the pull secrets.",
            )
        if container.reason in ("CreateContainerConfigError", "CreateContainerError"):
            about_volume = "subPath" in container.message
            return pending(
                Reason.VOLUME_UNAVAILABLE if about_volume else Reason.POD_REJECTED,
                f"A container cannot be created: {quote(container.message)}. "
                + ("Check subPath in volumes." if about_volume else "Create what is missing, or correct spec.pod."),
            )
    if pod.prepare.state == "waiting" and (complaint := _latest(complaints, pod.uid)):
        if complaint.reason == "FailedCreatePodSandBox":
            cause = f"The node cannot set the pod up: {quote(complaint.message)}"
            return pending(Reason.POD_REJECTED, f"{cause}. Check pod.runtimeClassName and the node.")
        return _volume_unavailable(complaint.message)
    return None


def unprovisioned(observed: Observed) -> State | None:
    """While a class that binds late fails to make a volume, the pod itself says nothing."""
    for claim in observed.claims.values():
        if not claim.bound and (complaint := _latest(observed.complaints, claim.uid)):
            return pending(
                Reason.VOLUME_UNAVAILABLE,
                f"No volume can be made for the claim {claim.name}: {quote(complaint.message)}. If its class cannot "
                "give what it asks, such as ReadWriteMany, delete it and set output.path to another claim or a URL.",
            )
    return None


def _unscheduled(pod: Pod, spec: Spec, now: datetime, plan: Plan) -> State | None:
    assert pod.unscheduled
    reason, message = pod.unscheduled
    cause = re.split(r" (no new claims to deallocate, )?preemption: ", message)[0]
    if reason == "SchedulingGated":
        return pending(Reason.QUEUED, "A scheduling gate holds the run's pod; it goes on when that is lifted.")
    if "unbound immediate" in cause and pod.created and now < pod.created + _USUAL_BINDING_TIME:
        plan.wake_by(pod.created + _USUAL_BINDING_TIME)
        return None
    if _ABOUT_VOLUMES.search(cause):
        return _volume_unavailable(cause)
    if f"Insufficient {spec.gpu_resource}" in cause:
        remedy = f"It starts when a node has {spec.gpus} free {spec.gpu_resource}; or lower gpus, to 0 for the CPU."
    else:
        remedy = "It starts when one can; or change resources, nodeSelector, affinity or tolerations in spec.pod."
    return pending(Reason.UNSCHEDULABLE, f"No node can take the run: {quote(cause)}. {remedy}")


def _volume_unavailable(cause: str) -> State:
    return pending(
        Reason.VOLUME_UNAVAILABLE,
        f"A volume is not available: {quote(cause)}. Create or free it, check that its storage class can provide it, "
        "or correct volumes.",
    )


def _latest(complaints: list[Complaint], subject: str) -> Complaint | None:
    return max((each for each in complaints if each.owner == subject), key=lambda each: each.version, default=None)
