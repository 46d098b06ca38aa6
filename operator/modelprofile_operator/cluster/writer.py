"""Carries out actions, and stores what the server answers so that the next decision sees it."""

from modelprofile.api.children import PROFILE_UID_LABEL
from modelprofile.api.status import Status

from .. import kinds
from ..plan import Create, Delete, Patch, Refresh, Refusal
from ..records import Profile
from .client import ApiError, Client
from .listing import synchronise
from .store import Store


class Refused(Exception):
    def __init__(self, action: Create | Patch, refusal: Refusal) -> None:
        self.action, self.refusal = action, refusal


class Outdated(Exception):
    """The object changed or went after we read it; its watch event is on the way."""


class Writer:
    def __init__(self, client: Client, store: Store) -> None:
        self._client, self._store = client, store

    async def carry_out(self, action: Create | Patch | Delete | Refresh, profile: Profile) -> None:
        if isinstance(action, Refresh):
            for kind in (kinds.JOB, kinds.POD):
                own = f"{PROFILE_UID_LABEL}={profile.uid}"
                await synchronise(
                    self._client, self._store, kind, profile.namespace, owner=profile.uid, labels=own, fill=True
                )
        elif isinstance(action, Delete):
            await self._client.delete(action.kind, action.target, {"uid": action.target.uid})
        else:
            try:
                await (self._create(action, profile) if isinstance(action, Create) else self._patch(action))
            except ApiError as error:
                if error.code in (400, 403, 422) or "failed calling webhook" in error.message:
                    raise Refused(action, Refusal(error.code, error.message)) from error
                raise

    async def write_status(self, profile: Profile, status: Status) -> None:
        # The version makes this a compare-and-swap, which is what keeps two operators from disagreeing.
        metadata = {"name": profile.name, "uid": profile.uid, "resourceVersion": str(profile.version)}
        body = {"apiVersion": kinds.PROFILE.api_version, "kind": kinds.PROFILE.name, "metadata": metadata}
        path = f"{kinds.PROFILE.path(profile.namespace, profile.name)}/status"
        try:
            self._store.put(kinds.PROFILE, await self._client.call("PUT", path, body | {"status": status.to_dict()}))
        except ApiError as error:
            if error.code in (404, 409):
                raise Outdated from error
            raise

    async def _create(self, action: Create, profile: Profile) -> None:
        kind, name = action.kind, action.name
        try:
            created = await self._client.call(
                "POST", kind.path(profile.namespace), action.body, fieldValidation="Strict"
            )
        except ApiError as error:
            if error.code != 409:
                raise
            created = await self._client.call("GET", kind.path(profile.namespace, name))
        record = self._store.put(kind, created)
        if record is None or (kind is not kinds.CLAIM and record.owner != profile.uid):
            raise Refused(action, Refusal(409, f"The {kind.name} {name} exists and does not belong to this profile"))

    async def _patch(self, action: Patch) -> None:
        target = action.target
        path = action.kind.path(target.namespace, target.name)
        # A namesake's UID differs, and cannot be changed.
        same_object = {"op": "replace", "path": "/metadata/uid", "value": target.uid}
        try:
            self._store.put(action.kind, await self._client.call("PATCH", path, [same_object, *action.operations]))
        except ApiError as error:
            if error.code not in (404, 409) and "metadata.uid" not in error.message:
                raise
            if error.code != 409:
                self._store.remove(action.kind, target.uid)
            raise Outdated from error
