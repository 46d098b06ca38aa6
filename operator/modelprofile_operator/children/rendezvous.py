"""The headless Service through which the nodes of a run find the first."""

from modelprofile.api.children import digest, dns_label
from modelprofile.api.spec import Spec

from .. import kinds
from ..kinds import Body
from ..records import Profile
from .metadata import labels, owned


def rendezvous_name(profile: Profile) -> str:
    return f"{dns_label(profile.name, 40)}-{digest(profile.uid)}-nodes"


def build_rendezvous(profile: Profile, spec: Spec) -> Body:
    # The others look the first pod up as soon as they start, and a name that was not found stays cached.
    service = {"clusterIP": "None", "selector": labels(profile, "run"), "publishNotReadyAddresses": True}
    return owned(kinds.SERVICE, rendezvous_name(profile), profile, spec, "run", {}, service)
