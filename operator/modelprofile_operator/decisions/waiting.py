"""Why a run has not started. All of these can heal, so the run stays Pending."""

import re
from datetime import datetime, timedelta

from modelprofile.api.children import PREPARE, PROFILE, PUBLISH
from modelprofile.api.spec import Spec
from modelprofile.api.status import Reason

from ..plan import Observed, Plan
from ..records import Job, Pod, WarningEvent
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


def without_pod(job: Job, warnings: list[WarningEvent]) -> State:
    if job.suspended and job.queue:
        return pending(
            Reason.QUEUED,
            f"Waiting for Kueue to admit the run from the queue {job.queue}. If that takes too long, check "
            "that the queue exists and has quota, and that the run's Workload is active.",
        )
    if job.suspended:
        return pending(Reason.QUEUED, f"Something else suspended the Job {job.name}; resume it there.")
    if warning := _latest(warnings, job.uid):
        cause = quote_refusal(warning.message)
        return pending(Reason.POD_REJECTED, f"The run's pod was refused: {cause}. {_remedy_for_refusal(cause)}")
    return NO_POD_YET


def _remedy_for_refusal(cause: str) -> str:
    if "must specify" in cause:
        return "The quota needs those amounts: set them in pod.resources."
    if "exceeded quota" in cause:
        return "It starts when the quota has room; or lower pod.resources, or raise the quota."
    if re.search(r"(usage|ratio) per (Container|Pod)", cause):
        return "Change pod.resources to fit the namespace's LimitRange."
    return "Change labels, annotations or spec.pod to fit the policy."


def quote_refusal(message: str) -> str:
    """Each attempt names another pod, which would rewrite status every time."""
    return quote(re.sub(r'^.*?pods? "[^"]*" is ', "", message))


def obstacle(pod: Pod, spec: Spec, warnings: list[WarningEvent], now: datetime, plan: Plan) -> State | None:
    if pod.unscheduled:
        return _unscheduled(pod, spec, now, plan)
    fields = {name: f"the image of the init container {name}" for name in pod.others}
    fields |= {PROFILE: "spec.image"} if spec.image else {}
    # Once the workload runs, a sidecar's trouble no longer holds it up.
    before = {} if pod.profile.started else pod.others
    for name, container in (before | {PREPARE: pod.prepare, PROFILE: pod.profile, PUBLISH: pod.publish}).items():
        if container.reason in ("CrashLoopBackOff", "RunContainerError") or (container.restarts and container.ended):
            return pending(Reason.POD_REJECTED, f"The sidecar {name} keeps ending. See its log, and correct it.")
        if container.reason in _PULL_FAILURES:
            field = fields.get(name, "the chart's image values")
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
    is_set_up = any(container.state != "waiting" for container in (pod.prepare, *pod.others.values()))
    if not is_set_up and (warning := _latest(warnings, pod.uid)):
        if warning.reason == "FailedCreatePodSandBox":
            cause = f"The node cannot set the pod up: {quote(warning.message)}"
            return pending(Reason.POD_REJECTED, f"{cause}. Check pod.runtimeClassName and the node.")
        if warning.reason == "FailedPrepareDynamicResources":
            cause = f"The node cannot provide the pod's devices: {quote(warning.message)}"
            return pending(Reason.POD_REJECTED, f"{cause}. Check pod.resourceClaims and their driver.")
        return _volume_unavailable(warning.message)
    return None


def unprovisioned(observed: Observed) -> State | None:
    """While a class that binds late fails to make a volume, the pod itself says nothing."""
    for claim in observed.claims.values():
        if not claim.bound and (warning := _latest(observed.warnings, claim.uid)):
            return pending(
                Reason.VOLUME_UNAVAILABLE,
                f"No volume can be made for the claim {claim.name}: {quote(warning.message)}. If its class cannot "
                "give what it asks, such as ReadWriteMany, delete it and set output.path to another claim or a URL.",
            )
    return None


def scheduler_cause(message: str) -> str:
    return quote(re.split(r" ((no new claims to deallocate|still not schedulable), )?preemption: ", message)[0])


def _unscheduled(pod: Pod, spec: Spec, now: datetime, plan: Plan) -> State | None:
    assert pod.unscheduled
    reason, message = pod.unscheduled
    cause = scheduler_cause(message)
    if reason == "SchedulingGated":
        return pending(Reason.QUEUED, "A scheduling gate holds the run's pod; it goes on when that is lifted.")
    if "unbound immediate" in cause and pod.created and now < pod.created + _USUAL_BINDING_TIME:
        plan.wake_by(pod.created + _USUAL_BINDING_TIME)
        return None
    if _ABOUT_VOLUMES.search(cause):
        return _volume_unavailable(cause)
    if f"Insufficient {spec.gpu_resource}" in cause:
        remedy = f"It starts when a node has {spec.gpus} free {spec.gpu_resource}; or lower gpus, to 0 for the CPU."
    elif spec.pod.resource_claims and "claim" in cause.lower():
        remedy = "It starts when a node has the devices; or correct pod.resourceClaims."
    else:
        remedy = "It starts when one can; or change resources, nodeSelector, affinity or tolerations in spec.pod."
    return pending(Reason.UNSCHEDULABLE, f"No node can take the run: {cause}. {remedy}")


def _volume_unavailable(cause: str) -> State:
    return pending(
        Reason.VOLUME_UNAVAILABLE,
        f"A volume is not available: {quote(cause)}. Create or free it, check that its storage class can provide it, "
        "or correct volumes.",
    )


def _latest(warnings: list[WarningEvent], subject: str) -> WarningEvent | None:
    return max((each for each in warnings if each.owner == subject), key=lambda each: each.version, default=None)
