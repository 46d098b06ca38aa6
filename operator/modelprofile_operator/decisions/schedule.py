"""Runs on a schedule. Status holds the one time that comes next, so ticks can neither double nor pile up."""

from datetime import datetime, timedelta

from modelprofile.api.schedule import next_tick
from modelprofile.api.spec import Spec
from modelprofile.api.status import Status

from ..plan import Plan


def is_due(spec: Spec, stored: Status, now: datetime) -> bool:
    due = stored.next_run_time
    if not spec.schedule or spec.suspend or not due or now < due:
        return False
    # The schedule may have been edited since.
    return next_tick(spec.schedule, spec.time_zone, due - timedelta(seconds=1)) == due


def plan_next_run(spec: Spec, stored: Status, status: Status, now: datetime, plan: Plan) -> None:
    """Ticks that come during a run are skipped, and all those of an outage give one run."""
    status.next_run_time = None
    if not spec.schedule or spec.suspend or not status.completion_time or not status.run:
        return
    # A run may have ended during an outage, or by a node's clock that is behind ours.
    ended = max(status.completion_time, status.run.scheduled_time or status.completion_time)
    status.next_run_time = next_tick(spec.schedule, spec.time_zone, now if stored.finished else min(ended, now))
    plan.wake_by(status.next_run_time)
