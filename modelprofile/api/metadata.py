"""Labels and annotations that users put on the objects of a profile."""

from typing import Annotated

from pydantic import Field

from .base import Rule

OWN_PREFIX = "modelprofile.dev/"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
SECURITY_ANNOTATIONS = ("container.apparmor.security.", "container.seccomp.security.", "seccomp.security.")
# These would choose the class or the volume of the results claim, which is for the administrator to do.
_STORAGE_ANNOTATIONS = ("volume.beta.kubernetes.io/", "volume.kubernetes.io/", "pv.kubernetes.io/")

Keyed = Annotated[dict[str, str], Field(max_length=64)]
LabelValue = Annotated[str, Field(max_length=63, pattern=r"^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$")]
Labels = Annotated[dict[str, LabelValue], Field(max_length=64)]


def without_prefixes(field: str, message: str, *prefixes: str) -> Rule:
    allowed = " && ".join(f"!key.startsWith('{prefix}')" for prefix in prefixes)
    return Rule(
        message,
        f"!has(self.{field}) || self.{field}.all(key, {allowed})",
        lambda self: not any(key.startswith(prefixes) for key in getattr(self, field) or ()),
    )


NO_OWN_LABELS = without_prefixes("labels", f"labels must not start with {OWN_PREFIX}", OWN_PREFIX)
NO_OWN_ANNOTATIONS = without_prefixes("annotations", f"annotations must not start with {OWN_PREFIX}", OWN_PREFIX)
NO_SECURITY_PROFILES = without_prefixes(
    "annotations", "annotations must not set an AppArmor or seccomp profile", *SECURITY_ANNOTATIONS
)
RULES_FOR_ALL_CHILDREN = (
    NO_OWN_LABELS,
    NO_SECURITY_PROFILES,
    without_prefixes("labels", "labels must not name a queue, as queueName does that", QUEUE_LABEL),
    NO_OWN_ANNOTATIONS,
    without_prefixes("annotations", "annotations must not choose a claim's class or volume", *_STORAGE_ANNOTATIONS),
)
