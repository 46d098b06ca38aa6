"""What reconcile is given, and what it answers."""

from dataclasses import dataclass, field
from datetime import datetime

from modelprofile.api.status import Status
from modelprofile.api.target import Target

from .kinds import Body, Kind
from .records import Claim, Job, LimitRange, Object, Pod, Profile, Served, WarningEvent
from .target_pods import TargetPod


@dataclass(frozen=True)
class Refusal:
    """The API server's lasting no to a write; 409 means that someone else's object has the name."""

    code: int
    message: str


Refusals = dict[tuple[Kind, str], Refusal]
"""By the kind and name of the object."""


@dataclass
class Observed:
    profile: Profile
    jobs: list[Job] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)
    deployments: list[Served] = field(default_factory=list)
    services: list[Served] = field(default_factory=list)
    warnings: list[WarningEvent] = field(default_factory=list)
    claims: dict[str, Claim] = field(default_factory=dict)
    """Those of the profile's claims that exist."""
    claims_in_use: frozenset[str] = frozenset()
    """Those that another profile's run needs."""
    limit_ranges: list[LimitRange] = field(default_factory=list)
    tensorboard_pods: list[Pod] = field(default_factory=list)
    departed_pods: list[Pod] = field(default_factory=list)
    """The run's pods that were deleted with a verdict that may not have been read."""
    baselines: list[Profile] = field(default_factory=list)
    """The profile that this one names as its baseline, the one which that names, and so on."""
    refusals: Refusals = field(default_factory=dict)
    fresh: bool = False
    """Whether Jobs and pods were just read from the server, not from the cache."""
    targets: list[TargetPod] | None = None
    """In the order of their names; None until FindTargets has been carried out."""
    random_token: str = ""


@dataclass(frozen=True)
class Create:
    kind: Kind
    body: Body

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])


@dataclass(frozen=True)
class Patch:
    kind: Kind
    target: Object
    operations: list[Body]

    @property
    def name(self) -> str:
        return self.target.name


@dataclass(frozen=True)
class Delete:
    kind: Kind
    target: Object


@dataclass(frozen=True)
class Refresh:
    """The cache can lag, so a decision that rests on something being absent reads the server first."""


@dataclass(frozen=True)
class FindTargets:
    target: Target


Action = Create | Patch | Delete | Refresh | FindTargets


@dataclass
class Plan:
    actions: list[Action] = field(default_factory=list)
    """When there are any, they are carried out and reconcile is asked again; only then is status written."""
    status: Status | None = None
    """None when it is right already."""
    wake_at: datetime | None = None

    def wake_by(self, moment: datetime) -> None:
        self.wake_at = min(moment, self.wake_at or moment)
