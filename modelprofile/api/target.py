"""Pods that are already running, and what the operator tells them and the run that traces them."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from .base import Record, Settings, exactly_one_of
from .metadata import LabelValue
from .pod import ObjectName, PartName

TRACEABLE_LABEL = "modelprofile.dev/traceable"
TRACE_ANNOTATION = "modelprofile.dev/trace"
"""The one thing that the operator may change in a pod: an Invitation in a target, a Roster in the run's own."""
COLLECTOR_PORT = 8471
ROSTER_FOLDER, ROSTER_FILE = "roster", "roster.json"
"""In the run's scratch volume."""
MOST_PODS = 256

_LABEL_KEY = re.compile(r"([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


def _label_keys(selector: dict[str, str]) -> dict[str, str]:
    if wrong := [key for key in selector if not _LABEL_KEY.fullmatch(key)]:
        raise ValueError(f"{wrong[0]!r} is not the name of a label")
    return selector


Selector = Annotated[dict[str, LabelValue], Field(min_length=1, max_length=16), AfterValidator(_label_keys)]


class Target(Settings):
    """Running pods of this namespace to trace. They need the label modelprofile.dev/traceable from their creation."""

    rules = (exactly_one_of("selector", "pod"),)

    selector: Selector | None = None
    """Trace every running pod that has all these labels."""
    pod: ObjectName | None = None
    """Trace this pod."""
    container: PartName | None = None
    """Trace only this container; all when absent."""
    seconds: float = Field(2, ge=0.1, le=60)
    """How long to trace. It is shortened where the trace would grow too large for a pod."""
    restarted_children: bool = False
    """Also trace the children of a process that has replaced its children before, as torchrun does after a failure.
    A child that exits while it is traced crashes, so leave this off for a DataLoader that starts workers with spawn."""

    def label_selector(self) -> str:
        return ",".join(f"{key}={value}" for key, value in (self.selector or {}).items())


class Invitation(Record):
    """Tells a sidecar where to call. Sidecars outlive upgrades, so fields may only be added."""

    address: str
    port: int
    token: str
    pod: str
    expires: float
    """Since 1970. The address may be someone else's after the run."""
    collector: str
    """The UID of the run's pod."""


class InvitedPod(Record):
    name: str
    containers: dict[str, str]
    """Names of those to trace, by the sidecar's folder for each."""
    most_bytes: int
    """Of all its traces together."""


class Roster(Record):
    """Tells the collector whom to expect."""

    address: str
    port: int
    token: str
    pods: list[InvitedPod]
    notes: list[str]
    written_at: float = 0
    reminders: int = 0
