"""Lists everything again after a gap in a watch, which hides deletions from kopf and from Kubernetes' collector."""

import asyncio
import contextlib
import logging
import time

from .. import kinds
from ..kinds import Body, Kind
from ..records import Object
from .client import Client
from .listing import synchronise_all
from .store import Store

logger = logging.getLogger(__name__)
# Other watches, and the collector's, come back up to a minute after the first.
SECONDS_AFTER_A_GAP = (2, 20, 70)
# For a gap that leaves no sign: kopf's new listing of one kind was empty, and no other watch broke.
_SECONDS_AT_REST = 1800
# The collector usually needs less than this.
_SECONDS_AFTER_A_DELETION = 10
_SECONDS_AFTER_A_FAILURE = 15


class Sweeper:
    def __init__(self, client: Client, store: Store) -> None:
        self._client, self._store = client, store
        self._due = [time.monotonic() + _SECONDS_AT_REST]
        self._lost_deployments: dict[str, float] = {}
        """When to look for ReplicaSets that they left, by namespace."""
        self._news = asyncio.Event()

    def notice(self, kind: Kind, event: Body) -> None:
        """kopf gives the objects of a new listing as events without a type."""
        now = time.monotonic()
        # The server keeps no history of Events, so their watch starts again all the time.
        if event["type"] is None and kind is not kinds.EVENT:
            self._due = [now + seconds for seconds in SECONDS_AFTER_A_GAP]
            self._news.set()
        elif event["type"] == "DELETED" and kind is kinds.DEPLOYMENT:
            self._lost_deployments.setdefault(event["object"]["metadata"]["namespace"], now + _SECONDS_AFTER_A_DELETION)
            self._news.set()

    async def sweep_for_ever(self, namespaces: list[str]) -> None:
        while True:
            self._news.clear()
            pause = min([self._due[0], *self._lost_deployments.values()]) - time.monotonic()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), max(0, pause))
            try:
                await self._do_what_is_due(namespaces)
            except Exception as error:
                logger.warning("Could not list objects: %r", error)
                self._due = sorted([time.monotonic() + _SECONDS_AFTER_A_FAILURE, *self._due])

    async def _do_what_is_due(self, namespaces: list[str]) -> None:
        now = time.monotonic()
        for namespace in [name for name, due in self._lost_deployments.items() if due <= now]:
            del self._lost_deployments[namespace]
            await self._delete_stray_replica_sets(namespace)
        if self._due[0] <= now:
            self._due = [due for due in self._due if due > now] or [now + _SECONDS_AT_REST]
            await self.sweep(namespaces)

    async def sweep(self, namespaces: list[str]) -> None:
        await synchronise_all(self._client, self._store, namespaces, fill=False)
        for namespace in namespaces or [""]:
            await self._delete_stray_replica_sets(namespace or None)

    async def _delete_stray_replica_sets(self, namespace: str | None) -> None:
        """Their owner reference is not enough: a collector that sees a new Deployment of the same name keeps them."""

        async def listed(kind: Kind) -> list[Body]:
            pages = self._client.pages(kind, namespace, metadata_only=True)
            return [item["metadata"] async for page in pages for item in page["items"] or ()]

        # In this order, so that an owner that is not listed has gone.
        replica_sets = await listed(kinds.REPLICA_SET)
        owners = {each["uid"] for each in await listed(kinds.DEPLOYMENT)} if replica_sets else set()
        for each in replica_sets:
            if (own := {owner["uid"] for owner in each.get("ownerReferences", ())}) and not own & owners:
                stray = Object(each["uid"], each["namespace"], each["name"], 0, deleting=False, owner="")
                await self._client.delete(kinds.REPLICA_SET, stray, {"uid": stray.uid})
