"""Waits for a profile to get somewhere."""

import json
import subprocess
import time
from collections.abc import Callable
from typing import Any

from modelprofile.api.status import Status

from ..errors import CommandError, Exit
from ..output import note
from .kubectl import PROFILES, Kubectl, explain

_LONGEST_OUTAGE_SECONDS = 300
_UNSEEN = "Waiting for the operator, which has to be running and watching this namespace"


def follow(kubectl: Kubectl, name: str, arrived: Callable[[Status], object], *, say: Callable[[Status], str]) -> Status:
    """Print what `say` makes of each status of the current spec, until `arrived` holds."""
    said, uid = "", kubectl.profile(name)["metadata"]["uid"]
    deleted = CommandError(f"the profile {name} was deleted", Exit.FAILED)
    selector = f"--field-selector=metadata.name={name}"
    command = kubectl.command(
        "get", PROFILES, selector, "--watch", "--output-watch-events", '--output=jsonpath={@}{"\\n"}'
    )
    # The server ends a watch after a while.
    while True:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
            try:
                for line in watch.stdout or ():
                    event: Any = json.loads(line)
                    metadata = event["object"].get("metadata", {})
                    if event["type"] == "DELETED" or metadata.get("uid", uid) != uid:
                        raise deleted
                    if event["type"] == "ERROR":
                        break
                    status = Status.model_validate(event["object"].get("status", {}))
                    is_current = status.observed_generation == metadata["generation"]
                    if is_current and arrived(status):
                        return status
                    if (news := say(status) if is_current else _UNSEEN) != said:
                        note(said := news)
            finally:
                watch.terminate()
            errors = watch.communicate()[1].decode(errors="replace")
        if "Forbidden" in errors:
            raise explain(errors)
        if not _exists(kubectl, name):
            raise deleted


def _exists(kubectl: Kubectl, name: str) -> bool:
    """A run goes on while the API server restarts, and one that is starting gives all kinds of errors."""
    deadline = time.monotonic() + _LONGEST_OUTAGE_SECONDS
    while True:
        time.sleep(1)
        try:
            return bool(kubectl("get", PROFILES, "--ignore-not-found", "--output=name", "--", name))
        except CommandError:
            if time.monotonic() > deadline:
                raise


def progress(status: Status) -> str:
    return f"{status.phase}: {status.message}"
