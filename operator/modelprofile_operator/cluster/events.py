"""Events on a profile, for `kubectl describe`."""

import asyncio
import logging
from collections.abc import Iterator
from datetime import datetime

from modelprofile.api.children import MANAGER, dns_label
from modelprofile.api.status import Reason, Status
from modelprofile.api.text import shorten

from .. import kinds
from ..kinds import Body
from ..records import Profile
from .client import Client

logger = logging.getLogger(__name__)
_BACKLOG = 20_000
_NORMAL = (
    Reason.STARTING,
    Reason.PROFILING,
    Reason.COMPLETED,
    Reason.SUSPENDED,
    Reason.QUEUED,
    Reason.BASELINE_PENDING,
)
_TENSORBOARD_PROBLEMS = (Reason.NAME_CONFLICT, Reason.POD_REJECTED, Reason.INVALID_SPEC)


def news(old: Status, new: Status) -> Iterator[tuple[str, str]]:
    """Reason and message of each change that deserves an Event."""
    if new.job_name and new.job_name != old.job_name:
        yield Reason.STARTING, f"Created the Job {new.job_name}."
    new_run = bool(old.run and new.run and old.run.number != new.run.number)
    if new.reason != Reason.STARTING and (new.reason != old.reason or new_run):
        yield str(new.reason), str(new.message)
    known = {(condition.type, condition.reason) for condition in old.conditions or ()}
    for condition in new.conditions or ():
        is_problem = condition.type == "TensorBoardReady" and condition.reason in _TENSORBOARD_PROBLEMS
        if is_problem and (condition.type, condition.reason) not in known and condition.message != new.message:
            yield condition.reason, condition.message


class EventPoster:
    """Posts in the background, so that an Event never delays a run."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._waiting: asyncio.Queue[tuple[str, str, str, str, str, str]] = asyncio.Queue(_BACKLOG)

    def announce(self, profile: Profile, old: Status, new: Status, now: datetime) -> None:
        for reason, message in news(old, new):
            logger.info("%s/%s: %s: %s", profile.namespace, profile.name, reason, message)
            if not self._waiting.full():
                self._waiting.put_nowait(
                    (profile.namespace, profile.name, profile.uid, reason, message, now.isoformat())
                )

    async def post_for_ever(self) -> None:
        while True:
            event = await self._waiting.get()
            try:
                await self._client.call("POST", kinds.EVENT.path(event[0]), _event(*event))
            except Exception as error:
                logger.warning("Could not post an Event: %r", error)


def _event(namespace: str, name: str, uid: str, reason: str, message: str, time: str) -> Body:
    subject = {"apiVersion": kinds.PROFILE.api_version, "kind": kinds.PROFILE.name, "name": name, "uid": uid}
    return {
        "metadata": {"generateName": f"{dns_label(name, 50)}-"},
        "involvedObject": {**subject, "namespace": namespace},
        "type": "Normal" if reason in _NORMAL else "Warning",
        "reason": reason,
        "message": shorten(message, 1000),
        "source": {"component": MANAGER},
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    }
