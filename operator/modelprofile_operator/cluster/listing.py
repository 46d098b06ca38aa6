"""Brings the store in line with the server by listing."""

import logging

from .. import kinds
from ..kinds import Kind
from .client import ApiError, Client
from .store import Store

logger = logging.getLogger(__name__)
_OWNED = (kinds.JOB, kinds.DEPLOYMENT, kinds.SERVICE)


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
