"""The operator's picture of the cluster."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from modelprofile.api.children import results_claim_name

from .. import kinds
from ..kinds import Body, Kind
from ..plan import Observed
from ..records import Claim, LimitRange, Object, Pod, Profile, WarningEvent, claim_key, read_record


class Store:
    def __init__(self, wake: Callable[[str], None]) -> None:
        self._wake = wake
        self.objects: dict[Kind, dict[str, Any]] = {kind: {} for kind in kinds.WATCHED}
        self._by_owner: dict[Kind, dict[str, tuple[str, ...]]] = {kind: {} for kind in kinds.WATCHED}
        self._named: dict[tuple[str, str], str] = {}
        self._dependants: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        """Profiles by the one that is their baseline."""
        self._claim_users: defaultdict[str, set[str]] = defaultdict(set)
        self._active_claim_users: defaultdict[str, set[str]] = defaultdict(set)
        self._departed: dict[str, Pod] = {}
        """By profile. A pod that is being deleted goes a moment after its verdict, which a busy queue would miss."""

    def put(self, kind: Kind, body: Body) -> Object | None:
        """Take in an object, unless a later version is known: our own writes are stored before their echo comes."""
        metadata = body["metadata"]
        old: Object | None = self.objects[kind].get(metadata["uid"])
        if old and old.version >= int(metadata["resourceVersion"]):
            return old
        new = read_record(kind, body)
        self._swap(kind, old, new)
        return new

    def remove(self, kind: Kind, uid: str) -> None:
        old = self.objects[kind].get(uid)
        if isinstance(old, Pod) and old.is_first and old.publish.ended:
            profile = self.objects[kinds.PROFILE].get(old.owner)
            if profile and profile.active and profile.namespace == old.namespace:
                self._departed[old.owner] = old
        self._swap(kind, old, None)

    def owned_by(self, kind: Kind, owner: str) -> list[Any]:
        return [self.objects[kind][uid] for uid in self._by_owner[kind].get(owner, ())]

    def profiles(self) -> list[Profile]:
        return list(self.objects[kinds.PROFILE].values())

    def observe(self, uid: str) -> Observed | None:
        if not (profile := self.objects[kinds.PROFILE].get(uid)):
            return None
        jobs, pods = self.owned_by(kinds.JOB, uid), self.owned_by(kinds.POD, uid)
        keys = list(_claim_keys(profile))
        claims = [claim for key in keys for claim in self.owned_by(kinds.CLAIM, key)]
        # A label or an owner reference can name a profile of another namespace.
        jobs, pods, deployments, services = (
            [child for child in children if child.namespace == profile.namespace]
            for children in (jobs, pods, self.owned_by(kinds.DEPLOYMENT, uid), self.owned_by(kinds.SERVICE, uid))
        )
        warnings = [each for child in (*jobs, *pods, *claims) for each in self.owned_by(kinds.EVENT, child.uid)]
        return Observed(
            profile,
            jobs,
            [pod for pod in pods if not pod.is_tensorboard],
            deployments,
            services,
            warnings=[warning for warning in warnings if warning.namespace == profile.namespace],
            claims={claim.name: claim for claim in sorted(claims, key=lambda claim: claim.version)},
            limit_ranges=self.owned_by(kinds.LIMIT_RANGE, profile.namespace),
            tensorboard_pods=[pod for pod in pods if pod.is_tensorboard],
            departed_pods=[self._departed[uid]] if uid in self._departed else [],
            baselines=self._baselines_of(profile),
            claims_in_use=frozenset(claim.name for claim in claims if self._used_by_others(claim.owner, uid)),
        )

    def _baselines_of(self, profile: Profile) -> list[Profile]:
        chain: dict[str, Profile] = {}
        while (uid := self._named.get((profile.namespace, profile.baseline or ""))) and uid not in chain:
            chain[uid] = profile = self.objects[kinds.PROFILE][uid]
        return list(chain.values())

    def _used_by_others(self, key: str, uid: str) -> bool:
        return any(user != uid for user in self._active_claim_users.get(key, ()))

    def _swap(self, kind: Kind, old: Object | None, new: Object | None) -> None:
        by_owner = self._by_owner[kind]
        if old:
            del self.objects[kind][old.uid]
            if others := tuple(uid for uid in by_owner.pop(old.owner) if uid != old.uid):
                by_owner[old.owner] = others
        if new:
            self.objects[kind][new.uid] = new
            by_owner[new.owner] = (*by_owner.get(new.owner, ()), new.uid)
        if kind is kinds.PROFILE:
            self._track_claims(old, new)
            self._track_baselines(old, new)
            if old and not (isinstance(new, Profile) and new.active):
                self._departed.pop(old.uid, None)
        for record in filter(None, (old, new)):
            for uid in self._concerned(record):
                self._wake(uid)

    def _track_claims(self, old: Any, new: Any) -> None:
        keys = {key for profile in (old, new) if profile for key in _claim_keys(profile)}
        was_in_use = {key: key in self._active_claim_users for key in keys}
        for index, counts in ((self._claim_users, bool(new)), (self._active_claim_users, bool(new and new.active))):
            for key in _claim_keys(old) if old else ():
                index[key].discard(old.uid)
                if not index[key]:
                    del index[key]
            for key in _claim_keys(new) if counts else ():
                index[key].add(new.uid)
        # TensorBoards give a claim up when the first run wants it, and return after the last.
        for key in keys:
            if was_in_use[key] != (key in self._active_claim_users):
                for uid in self._claim_users.get(key, ()):
                    self._wake(uid)

    def _track_baselines(self, old: Any, new: Any) -> None:
        if old and old.baseline:
            self._dependants[key := (old.namespace, old.baseline)].discard(old.uid)
            if not self._dependants[key]:
                del self._dependants[key]
        if new and new.baseline:
            self._dependants[new.namespace, new.baseline].add(new.uid)
        if profile := new or old:
            key = (profile.namespace, profile.name)
            if new:
                self._named[key] = new.uid
            elif self._named.get(key) == old.uid:
                del self._named[key]
            for uid in self._dependants.get(key, ()):
                self._wake(uid)

    def _concerned(self, record: Object) -> list[str]:
        if isinstance(record, Claim):
            return list(self._claim_users.get(record.owner, ()))
        if isinstance(record, LimitRange):
            return [profile.uid for profile in self.profiles() if profile.namespace == record.namespace]
        if isinstance(record, WarningEvent):
            subjects = (self.objects[kind].get(record.owner) for kind in (kinds.JOB, kinds.POD, kinds.CLAIM))
            return [uid for subject in subjects if subject for uid in self._concerned(subject)]
        return [record.owner]


def _claim_keys(profile: Profile) -> Iterator[str]:
    own = (results_claim_name(profile.name, shared=shared) for shared in (False, True))
    return (claim_key(profile.namespace, name) for name in {*profile.claims, *own})
