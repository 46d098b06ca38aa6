"""Brings the store in line with the server by listing."""

import asyncio
import logging
import time

from .. import kinds
from ..kinds import Body, Kind
from ..records import Object
from .client import ApiError, Client
from .store import Store

logger = logging.getLogger(__name__)
_OWNED = (kinds.JOB, kinds.DEPLOYMENT, kinds.SERVICE)
_SHORTEST_SWEEP_PAUSE = 15.0
_PAUSE_PER_SECOND_OF_SWEEPING = 100


async def synchronise(
    client: Client, store: Store, kind: Kind, namespace: str | None, *, owner: str = "", labels: str = "", fill: bool
) -> set[str]:
    """Drop what the server no longer has and, with `fill`, take in what it has; return the UIDs of that."""
    listed: set[str] = set()
    version = 0
    async for page in client.pages(kind, namespace, labels, metadata_only=not fill):
        version = int(page["metadata"]["resourceVersion"])
        for item in page["items"] or ():
            listed.add(item["metadata"]["uid"])
            if fill:
                store.put(kind, item)
    for record in store.owned_by(kind, owner) if owner else list(store.objects[kind].values()):
        if record.uid not in listed and record.version <= version and namespace in (None, record.namespace):
            store.remove(kind, record.uid)
    return listed


async def still_ours(client: Client, store: Store, namespaces: list[str]) -> list[str]:
    """A namespace that is deleted takes our Role with it, which must not stop the work in the others."""
    kept = []
    for namespace in namespaces:
        try:
            await synchronise(client, store, kinds.PROFILE, namespace, fill=False)
            kept.append(namespace)
        except ApiError as error:
            if error.code != 403:
                raise
            logger.error("The namespace %s is left out until the next start: %s", namespace, error)
    if namespaces and not kept:
        raise PermissionError("None of the namespaces may be read")
    return kept


async def synchronise_all(client: Client, store: Store, namespaces: list[str], *, fill: bool) -> None:
    children = [(kind, child) for kind in _OWNED for child in store.objects[kind].values() if not child.deleting]
    profiles: set[str] = set()
    for kind in kinds.WATCHED:
        for namespace in namespaces or [""]:
            listed = await synchronise(client, store, kind, namespace or None, fill=fill)
            profiles |= listed if kind is kinds.PROFILE else set()
    # The garbage collector misses a profile that is deleted and made again while its own watch is down.
    for kind, child in children:
        if child.owner not in profiles:
            await client.delete(kind, child, {"uid": child.uid, "resourceVersion": str(child.version)})


async def delete_stray_replica_sets(client: Client, namespace: str | None) -> None:
    """The collector misses a Deployment that is made again, too, whose old TensorBoard would then hold its claim."""

    async def listed(kind: Kind) -> list[Body]:
        pages = client.pages(kind, namespace, metadata_only=True)
        return [item["metadata"] async for page in pages for item in page["items"] or ()]

    # In this order, so that an owner that is not listed has gone.
    replica_sets, owners = await listed(kinds.REPLICA_SET), {each["uid"] for each in await listed(kinds.DEPLOYMENT)}
    for each in replica_sets:
        if (own := {owner["uid"] for owner in each.get("ownerReferences", ())}) and not own & owners:
            stray = Object(each["uid"], each["namespace"], each["name"], 0, deleting=False, owner="")
            await client.delete(kinds.REPLICA_SET, stray, {"uid": stray.uid})


async def sweep_for_ever(client: Client, store: Store, namespaces: list[str]) -> None:
    """When kopf lists again after a gap in a watch, it says nothing of objects that were deleted in the gap."""
    pause = _SHORTEST_SWEEP_PAUSE
    while True:
        await asyncio.sleep(pause)
        began = time.monotonic()
        try:
            await synchronise_all(client, store, namespaces, fill=False)
            for namespace in namespaces or [""]:
                await delete_stray_replica_sets(client, namespace or None)
        except Exception as error:
            logger.warning("Could not list objects: %r", error)
        else:
            pause = min(600, max(_SHORTEST_SWEEP_PAUSE, _PAUSE_PER_SECOND_OF_SWEEPING * (time.monotonic() - began)))
