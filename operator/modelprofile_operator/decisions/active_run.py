"""What the decisions about an unfinished run share."""

from dataclasses import dataclass
from datetime import datetime

from modelprofile.api.spec import Spec
from modelprofile.api.status import Run, Status

from ..children.volumes import Destination, destination
from ..config import Config
from ..plan import Observed, Plan


@dataclass
class ActiveRun:
    observed: Observed
    spec: Spec
    status: Status
    """Updated in place."""
    config: Config
    now: datetime
    plan: Plan

    @property
    def run(self) -> Run:
        assert self.status.run
        return self.status.run

    @property
    def output(self) -> Destination:
        return destination(self.observed, self.spec)

    def has_passed(self, moment: datetime) -> bool:
        """When it has not, the profile gets another look then."""
        if self.now < moment:
            self.plan.wake_by(moment)
        return self.now >= moment
