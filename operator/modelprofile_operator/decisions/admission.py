"""Checks that the CRD cannot make, since they depend on the installation."""

import re

from modelprofile.api.pod import Resources
from modelprofile.api.spec import Spec
from modelprofile.api.status import Reason

from ..children.volumes import Destination
from ..config import Config
from ..plan import Refusal
from ..records import Claim, Profile
from .state import State, failed, pending, quote

_LONGEST_REQUEST = 64 << 10
_PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"


def identity_objection(spec: Spec, config: Config) -> State | None:
    """What holds for TensorBoard too."""
    pod, policy = spec.pod, config.policy
    if pod.run_as_user == 0 and not policy.allow_root:
        return _forbidden("Running as root", "pod.runAsUser", "allowRoot")
    if (account := pod.service_account_name) and account not in policy.service_accounts:
        return _forbidden(f"The service account {account}", "pod.serviceAccountName", "serviceAccounts")
    return None


def outside_objection(profile: Profile, spec: Spec, config: Config) -> State | None:
    """One that can end without a change of the spec."""
    if spec.target and not config.allow_targets:
        remedy = "Ask for the chart's targets.enabled; the run then starts by itself."
        return failed(Reason.INVALID_SPEC, f"Tracing running pods is turned off here. {remedy}")
    classes = {
        "pod.priorityClassName": spec.pod.priority_class_name,
        f"the label {_PRIORITY_LABEL}": (spec.labels or {}).get(_PRIORITY_LABEL),
    }
    for field, name in classes.items():
        if name and not config.policy.allows_priority(name):
            return _forbidden(f"The priority class {name}", field, "priorityClasses")
    return identity_objection(spec, config) or _lost_arguments(profile)


def _forbidden(what: str, field: str, setting: str) -> State:
    remedy = f"Remove {field}, or ask for it in the chart's policy.{setting}; the run then starts by itself."
    return failed(Reason.INVALID_SPEC, f"{what} is not allowed here. {remedy}")


def objection(spec: Spec) -> State | None:
    containers = spec.pod.init_containers or []
    probes = [action for each in containers for action in (each.startup_probe or {}).values()]
    if _names(spec.pod.resources, spec.gpu_resource):
        problem = f"pod.resources names {spec.gpu_resource}. Remove it there, and set gpus instead."
    elif any(_names(each.resources, spec.gpu_resource) for each in containers):
        problem = f"An init container asks for {spec.gpu_resource}, which only the workload gets. Remove it there."
    elif any(isinstance(action, dict) and action.get("host") for action in probes):
        problem = "An init container's startupProbe names a host, which would reach outside the pod. Remove it."
    elif len(spec.model_dump_json(include={"model", "script"}).encode()) > _LONGEST_REQUEST:
        problem = f"model or script is over {_LONGEST_REQUEST >> 10} KiB. Put large arguments in a file on a volume."
    else:
        return None
    return failed(Reason.INVALID_SPEC, problem)


def _names(resources: Resources | None, resource: str) -> bool:
    return resources is not None and any(resource in amounts for amounts in resources.to_dict().values())


def _lost_arguments(profile: Profile) -> State | None:
    if not profile.dropped_nulls:
        return None
    return failed(
        Reason.INVALID_SPEC,
        "kubectl apply dropped a null from model.kwargs, so another model would be profiled. Replace kwargs with "
        f"JSON text, which Kubernetes leaves as it is: kwargsJson: '{quote(profile.dropped_nulls)}'",
    )


def unshareable_claim(spec: Spec, output: Destination, claims: dict[str, Claim]) -> State | None:
    volumes = spec.volumes or ()
    written = [output.claim, *(volume.claim_name for volume in volumes if not volume.read_only)]
    read = [volume.claim_name for volume in volumes]
    for claim in claims.values() if spec.nodes > 1 else ():
        if (claim.name in written and claim.single_node) or (claim.name in read and not claim.readable_by_many):
            return failed(
                Reason.INVALID_SPEC,
                f"Only one node at a time can mount the claim {claim.name}, and the run has {spec.nodes}. Use "
                "ReadWriteMany claims, or object storage.",
            )
    return None


def explain_refusal(what: str, refusal: Refusal) -> State:
    cause = quote(refusal.message)
    if refusal.code == 409:
        return pending(Reason.NAME_CONFLICT, f"{cause}. Delete that {what}, or give the profile another name.")
    # An admission policy also answers 422, but can change.
    is_invalid = refusal.code == 422 and "ValidatingAdmissionPolicy" not in cause
    if is_invalid or "strict decoding error" in cause or "cannot be handled as" in cause:
        return failed(Reason.INVALID_SPEC, f"The API server refused the run's {what}: {cause}. Correct the spec.")
    hint = " The fields labels and annotations apply to it." if re.search("label|annotation", cause, re.I) else ""
    return pending(
        Reason.POD_REJECTED, f"The run's {what} was refused: {cause}.{hint} It is tried again until that changes."
    )
