"""When a cron schedule is next due."""

import contextlib
import re
from datetime import UTC, datetime
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field

RERUN_ANNOTATION = "modelprofile.dev/rerun"
"""On a profile; each new value starts a run. Unlike runId, it is no drift to a GitOps tool."""

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def next_tick(schedule: str, time_zone: str | None, after: datetime) -> datetime:
    """Raises ValueError for a schedule that is not valid, or never due."""
    from cronsim import CronSim, CronSimError

    # As for a CronJob, `?` is another way to write `*`.
    expression = _NICKNAMES.get(schedule.strip(), re.sub(r"(?<!\S)\?(?!\S)", "*", schedule))
    try:
        ticks = CronSim(expression, after.astimezone(ZoneInfo(time_zone or "UTC")))
    except CronSimError as error:
        raise ValueError(f"{str(error).lower()}; the fields are minute, hour, day, month and weekday") from None
    # In the hour that a clock repeats, the first may have been already.
    for tick in ticks:
        if (moment := tick.astimezone(UTC)) > after:
            return moment
    raise ValueError("it is never due")


def _check_schedule(schedule: str) -> str:
    next_tick(schedule, None, datetime(2000, 1, 1, tzinfo=UTC))
    return schedule


def _check_time_zone(name: str) -> str:
    with contextlib.suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name).key
    raise ValueError("not a time zone; give one such as Europe/Berlin")


Schedule = Annotated[
    str,
    Field(max_length=253, pattern=rf"^\s*({'|'.join(_NICKNAMES)}|(\S+\s+){{4}}\S+)\s*$"),
    AfterValidator(_check_schedule),
]
TimeZone = Annotated[str, Field(max_length=64), AfterValidator(_check_time_zone)]
