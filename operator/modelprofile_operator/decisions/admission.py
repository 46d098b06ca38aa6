"""Checks that the CRD cannot make, since they depend on the installation."""

from modelprofile.api.spec import Spec
from modelprofile.api.status import Reason

from ..children.volumes import Destination
from ..config import Config
from ..plan import Refusal
from ..records import Claim
from .state import State, failed, pending, quote

_LONGEST_REQUEST = 64 << 10


def objection(spec: Spec, config: Config) -> State | None:
    pod, policy = spec.pod, config.policy
    resources = pod.resources.to_dict().values() if pod.resources else ()
    if pod.run_as_user == 0 and not policy.allow_root:
        problem = (
            "Running as root is not allowed here. Remove pod.runAsUser, or ask for the chart's policy.allowRoot and "
            "then change runId."
        )
    elif pod.service_account_name and pod.service_account_name not in policy.service_accounts:
        problem = (
            f"The service account {pod.service_account_name} is not allowed here. Remove pod.serviceAccountName, "
            "or ask for it to be added to the chart's policy.serviceAccounts and then change runId."
        )
    elif any(spec.gpu_resource in amounts for amounts in resources):
        problem = f"pod.resources names {spec.gpu_resource}. Remove it there, and set gpus instead."
    elif len(spec.model_dump_json(include={"model", "script"}).encode()) > _LONGEST_REQUEST:
        problem = f"model or script is over {_LONGEST_REQUEST >> 10} KiB. Put large arguments in a file on a volume."
    else:
        return None
    return failed(Reason.INVALID_SPEC, problem)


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
        return failed(Reason.INVALID_SPEC, f"The API server refused the run's {what}: {cause}. Correct spec.pod.")
    return pending(Reason.POD_REJECTED, f"The run's {what} was refused: {cause}. It is tried again until that changes.")
