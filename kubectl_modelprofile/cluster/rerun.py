"""`kubectl modelprofile rerun`."""

from argparse import Namespace
from datetime import UTC, datetime

from modelprofile.api.children import digest
from modelprofile.api.schedule import RERUN_ANNOTATION
from modelprofile.api.status import Phase, Reason, Status

from ..errors import CommandError, Exit
from ..output import note
from .following import follow, progress
from .inspect import show_result
from .kubectl import PROFILES, Kubectl


def execute(options: Namespace) -> Exit:
    kubectl, name = Kubectl(options), options.name
    profile = kubectl.profile(name)
    before = Status.model_validate(profile.get("status", {}))
    if profile["spec"].get("suspend"):
        raise CommandError(f"{name} is suspended; set suspend to false first")
    if before.reason == Reason.INVALID_SPEC and before.run and not before.run.fingerprint:
        raise CommandError(f"the spec of {name} is invalid: {before.message}")
    request = datetime.now(UTC).isoformat()
    kubectl("annotate", "--overwrite", PROFILES, "--", name, f"{RERUN_ANNOTATION}={request}")
    if before.run and not before.finished:
        note(f"Run {before.run.number} is in progress; another starts when it has ended.")
        if not options.wait:
            return Exit.DONE

    # Any other answer than these is to our request, or to a later one that took its place.
    asked = profile["metadata"].get("annotations", {}).get(RERUN_ANNOTATION)
    earlier = {None, before.run and before.run.rerun, asked and digest(asked)}

    def has_begun(status: Status) -> bool:
        return bool(status.run and status.run.rerun not in earlier)

    # Until then, `kubectl wait` would take the last run's verdict for this one's.
    status = follow(kubectl, name, has_begun, say=lambda _: "Waiting for the operator to start it")
    note(f"{name}@{status.run and status.run.number} started")
    if not options.wait:
        return Exit.DONE
    status = follow(kubectl, name, lambda status: status.phase in (Phase.SUCCEEDED, Phase.FAILED), say=progress)
    show_result(status)
    return Exit.for_reason(status.reason)
