"""Which container sees which volume, and where results go."""

from dataclasses import dataclass

from modelprofile.api.children import CLAIM_LABEL, digest, results_claim_name
from modelprofile.api.pod import RESERVED_ROOT, Volume
from modelprofile.api.spec import Spec, within_claim
from modelprofile.api.storage import SECRET_FOLDER, Storage

from ..kinds import Body
from ..plan import Observed
from ..records import Profile
from .metadata import present

RESULTS_ROOT = f"{RESERVED_ROOT}/results"


@dataclass(frozen=True)
class Destination:
    path: str
    """The folder or URL that holds the runs."""
    volume: Volume | None = None
    is_ours: bool = False

    @property
    def claim(self) -> str | None:
        return self.volume.claim_name if self.volume else None

    def within_claim(self, folder: str) -> str | None:
        return within_claim(self.volume, f"{self.path}/{folder}") if self.volume else None


def destination(observed: Observed, spec: Spec) -> Destination:
    if spec.output:
        return Destination(spec.output.path.rstrip("/"), spec.output_volume())
    volume = Volume.model_construct(claim_name=_own_claim(observed, spec.nodes), mount_path=RESULTS_ROOT)
    return Destination(RESULTS_ROOT, volume, is_ours=True)


def _own_claim(observed: Observed, nodes: int) -> str:
    """A claim's access mode cannot be changed, so a profile that goes from one node to several gets a second."""
    first, shared = (results_claim_name(observed.profile.name, shared=each) for each in (False, True))
    claim = observed.claims.get(first)
    needs_second = shared in observed.claims or (claim and claim.ours and claim.single_node)
    return shared if nodes > 1 and needs_second else first


def claim_label(profile: Profile, output: Destination) -> dict[str, str]:
    return {CLAIM_LABEL: digest(output.claim or profile.uid)}


class PodVolumes:
    """Collects a pod's volumes as they are mounted. Each once: a claim listed twice can hang the kubelet."""

    def __init__(self) -> None:
        self._sources: dict[str, Body] = {}

    def mount(self, volume: Volume, *, writable: bool) -> Body:
        key, source = _source(volume)
        listed = self._sources.setdefault(key, {"name": f"volume-{len(self._sources)}", **source})
        if writable and volume.claim_name:
            listed["persistentVolumeClaim"].pop("readOnly", None)
        return present(
            name=listed["name"], mountPath=volume.mount_path, subPath=volume.sub_path, readOnly=not writable or None
        )

    def results_access(self, output: Destination, storage: Storage | None, *, writable: bool) -> Body:
        """What one of our own containers needs in order to reach the results, and models in object storage."""
        mounts = [self.mount(output.volume, writable=writable)] if output.volume else []
        if not storage:
            return {"volumeMounts": mounts}
        self._sources["storage"] = {"name": "storage", "secret": {"secretName": storage.secret_name}}
        mounts.append({"name": "storage", "mountPath": SECRET_FOLDER, "readOnly": True})
        return {"volumeMounts": mounts, "envFrom": [{"secretRef": {"name": storage.secret_name}}]}

    def listed(self) -> list[Body]:
        return list(self._sources.values())


def _source(volume: Volume) -> tuple[str, Body]:
    """What tells it from other volumes, and how a pod names it."""
    if volume.claim_name:
        claim = {"claimName": volume.claim_name, "readOnly": True}
        return f"claim/{volume.claim_name}", {"persistentVolumeClaim": claim}
    if volume.secret_name:
        return f"secret/{volume.secret_name}", {"secret": {"secretName": volume.secret_name}}
    if volume.empty_dir:
        settings = volume.empty_dir.to_dict()
        return f"empty/{settings.pop('name', volume.mount_path)}", {"emptyDir": settings}
    return f"files/{volume.config_map_name}", {"configMap": {"name": volume.config_map_name}}
