"""The kinds of object that the operator deals with."""

from dataclasses import dataclass
from typing import Any

from modelprofile.api.base import API_VERSION, KIND, PLURAL
from modelprofile.api.children import PROFILE_UID_LABEL

Body = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    name: str
    api_version: str
    plural: str
    label_selector: str = ""
    field_selector: str = ""

    def path(self, namespace: str | None, name: str = "") -> str:
        group = f"/apis/{self.api_version}" if "/" in self.api_version else f"/api/{self.api_version}"
        return f"{group}{f'/namespaces/{namespace}' if namespace else ''}/{self.plural}/{name}".rstrip("/")


# A selector cannot say "one of", so it leaves out the warnings that other people's pods cause in bulk.
_NOISY = ("BackOff", "Failed", "Unhealthy", "FailedScheduling", "FailedGetResourceMetric", "DNSConfigForming")
_WARNINGS = ",".join(["type=Warning", f"involvedObject.kind!={KIND}", *(f"reason!={reason}" for reason in _NOISY)])

PROFILE = Kind(KIND, API_VERSION, PLURAL)
JOB = Kind("Job", "batch/v1", "jobs", PROFILE_UID_LABEL)
POD = Kind("Pod", "v1", "pods", PROFILE_UID_LABEL)
DEPLOYMENT = Kind("Deployment", "apps/v1", "deployments", PROFILE_UID_LABEL)
REPLICA_SET = Kind("ReplicaSet", "apps/v1", "replicasets", PROFILE_UID_LABEL)
SERVICE = Kind("Service", "v1", "services", PROFILE_UID_LABEL)
CLAIM = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims")
LIMIT_RANGE = Kind("LimitRange", "v1", "limitranges")
EVENT = Kind("Event", "v1", "events", field_selector=_WARNINGS)
WATCHED = (PROFILE, JOB, POD, DEPLOYMENT, SERVICE, CLAIM, LIMIT_RANGE, EVENT)
