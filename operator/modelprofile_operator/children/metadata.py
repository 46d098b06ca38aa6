"""Labels and ownership. The profile's own are not copied, or Argo CD would take the children for its own."""

from modelprofile.api.children import COMPONENT_LABEL, MANAGED_BY_LABEL, MANAGER, PROFILE_UID_LABEL, owner_reference
from modelprofile.api.spec import Spec

from ..kinds import Body, Kind
from ..records import Profile


def labels(profile: Profile, component: str) -> dict[str, str]:
    return {MANAGED_BY_LABEL: MANAGER, COMPONENT_LABEL: component, PROFILE_UID_LABEL: profile.uid}


def owned(
    kind: Kind, name: str, profile: Profile, spec: Spec, component: str, annotations: dict[str, str], content: Body
) -> Body:
    metadata = {
        "name": name,
        "namespace": profile.namespace,
        "labels": (spec.labels or {}) | labels(profile, component),
        "annotations": (spec.annotations or {}) | annotations,
        "ownerReferences": [owner_reference(profile.name, profile.uid) | {"controller": True}],
    }
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": content}


def present(**fields: object) -> Body:
    """The fields that have a value."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
