"""Which container sees which volume, and where results go."""

from dataclasses import dataclass

from modelprofile.api.children import results_claim_name
from modelprofile.api.pod import RESERVED_ROOT, Volume
from modelprofile.api.spec import Spec

from ..kinds import Body
from .metadata import present

RESULTS_ROOT = f"{RESERVED_ROOT}/results"


@dataclass(frozen=True)
class Destination:
    volume: Volume
    path: str
    """The folder that holds the runs."""
    is_ours: bool

    @property
    def claim(self) -> str:
        return str(self.volume.claim_name)


def destination(profile_name: str, spec: Spec) -> Destination:
    if spec.output and (volume := spec.output_volume()):
        return Destination(volume, spec.output.path.rstrip("/"), is_ours=False)
    volume = Volume.model_construct(claim_name=results_claim_name(profile_name), mount_path=RESULTS_ROOT)
    return Destination(volume, RESULTS_ROOT, is_ours=True)


class PodVolumes:
    """Collects a pod's volumes as they are mounted. Each once: a claim listed twice can hang the kubelet."""

    def __init__(self) -> None:
        self._sources: dict[tuple[str | None, str | None], Body] = {}

    def mount(self, volume: Volume, *, writable: bool) -> Body:
        if volume.claim_name:
            source = {"persistentVolumeClaim": {"claimName": volume.claim_name, "readOnly": True}}
        else:
            source = {"configMap": {"name": volume.config_map_name}}
        key = (volume.claim_name, volume.config_map_name)
        listed = self._sources.setdefault(key, {"name": f"volume-{len(self._sources)}", **source})
        if writable and volume.claim_name:
            listed["persistentVolumeClaim"].pop("readOnly", None)
        return present(
            name=listed["name"], mountPath=volume.mount_path, subPath=volume.sub_path, readOnly=not writable or None
        )

    def listed(self) -> list[Body]:
        return list(self._sources.values())
