"""Takes profiles from the queue, asks reconcile what to do, and does it."""

import logging
import secrets
import time
from dataclasses import replace
from datetime import UTC, datetime

from modelprofile.api.status import Status

from . import kinds
from .cluster.client import Client
from .cluster.events import EventPoster
from .cluster.store import Store
from .cluster.targets import find_targets
from .cluster.writer import Outdated, Refused, Writer
from .config import Config
from .metrics import Metrics
from .plan import FindTargets, Patch, Refresh, Refusals
from .queue import WorkQueue
from .reconcile import reconcile

logger = logging.getLogger(__name__)
_MOST_ROUNDS = 12
_LONGEST_BACKOFF = 30.0


class Controller:
    def __init__(self, client: Client, config: Config) -> None:
        self._client, self._config = client, config
        self.queue = WorkQueue(self._is_unseen)
        self.store = Store(self.queue.add)
        self.events = EventPoster(client)
        self.metrics = Metrics(self.store, self.queue)
        self._writer = Writer(client, self.store)
        self._setbacks: dict[str, int] = {}

    def _is_unseen(self, uid: str) -> bool:
        """A new or edited profile goes first, since someone is waiting for it."""
        profile = self.store.objects[kinds.PROFILE].get(uid)
        return bool(profile and not profile.seen)

    async def work_for_ever(self) -> None:
        while True:
            uid = await self.queue.take()
            began, refusals = time.perf_counter(), Refusals()
            again_in, failed = None, False
            try:
                again_in = await self._settle(uid, refusals)
            except Outdated:
                again_in = 1.0
            except Exception as error:
                self.metrics.reconcile_errors.inc()
                logger.warning("Could not reconcile %s: %r", uid, error, exc_info=not isinstance(error, OSError))
                failed = True
            if failed or refusals:
                # No watch tells us when a quota is raised or a stranger's object goes.
                self._setbacks[uid] = self._setbacks.get(uid, 0) + 1
                backoff = min(0.25 * 1.5 ** min(self._setbacks[uid], 20), _LONGEST_BACKOFF)
                again_in = min(backoff, again_in or backoff)
            else:
                self._setbacks.pop(uid, None)
            self.metrics.reconcile_seconds.observe(time.perf_counter() - began)
            self.queue.finish(uid, again_in, back_off=failed)

    async def _settle(self, uid: str, refusals: Refusals) -> float | None:
        """Return the seconds until the profile next needs a look, if no event comes first."""
        fresh, patched, targets = False, set[str](), None
        for _ in range(_MOST_ROUNDS):
            if not (observed := self.store.observe(uid)):
                return None
            profile, now = observed.profile, datetime.now(UTC).replace(microsecond=0)
            observed = replace(
                observed, refusals=refusals, fresh=fresh, targets=targets, random_token=secrets.token_hex(16)
            )
            plan = reconcile(observed, self._config, now)
            # An admission webhook may undo part of a patch each time; once is all that we can do.
            actions = [each for each in plan.actions if not (isinstance(each, Patch) and each.target.uid in patched)]
            if not actions:
                if plan.status:
                    await self._writer.write_status(profile, plan.status)
                    old = Status.model_validate_json(profile.status)
                    self.events.announce(profile, old, plan.status, now)
                    self.metrics.count_gpu_time(profile, old, plan.status, now)
                return max(0.0, plan.wake_at.timestamp() - time.time()) + 0.01 if plan.wake_at else None
            try:
                for action in actions:
                    if isinstance(action, FindTargets):
                        targets = await find_targets(self._client, self.store, profile.namespace, action.target)
                        continue
                    if isinstance(action, Patch) and action.kind is kinds.POD:
                        targets = None
                    await self._writer.carry_out(action, profile)
                    fresh |= isinstance(action, Refresh)
                    patched |= {action.target.uid} if isinstance(action, Patch) else set()
            except Refused as refused:
                refusals[refused.action.kind, refused.action.name] = refused.refusal
        raise RuntimeError("its plan does not settle")
