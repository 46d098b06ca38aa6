"""Lists the pods that a profile's target names."""

from dataclasses import replace

from modelprofile.api.children import PROFILE_UID_LABEL
from modelprofile.api.target import Target

from .. import kinds
from ..target_pods import TargetPod
from .client import Client
from .store import Store


async def find_targets(client: Client, store: Store, namespace: str, target: Target) -> list[TargetPod]:
    by_name = f"metadata.name={target.pod}" if target.pod else ""
    not_ours = replace(kinds.POD, label_selector=f"!{PROFILE_UID_LABEL}", field_selector=by_name)
    pages = client.pages(not_ours, namespace, target.label_selector())
    pods = [TargetPod.read(item) async for page in pages for item in page["items"] or ()]
    for pod in pods:
        collector = store.objects[kinds.POD].get(pod.invitation.collector) if pod.invitation else None
        if collector and collector.namespace == namespace and collector.is_collecting:
            profile = store.objects[kinds.PROFILE].get(collector.owner)
            pod.traced_by = profile.name if profile else None
    return sorted(pods, key=lambda pod: pod.name)
