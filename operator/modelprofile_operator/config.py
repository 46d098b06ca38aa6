"""What the administrator decides; the chart passes it in environment variables."""

import json
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

from pydantic import Field

from modelprofile.api.base import Settings
from modelprofile.api.pod import Reference, Resources
from modelprofile.api.spec import Expose


class Policy(Settings):
    """What a profile may ask for beyond a restricted pod."""

    allow_root: bool = False
    service_accounts: list[str] = Field(default_factory=list)
    expose: list[Expose] = ["PortForward", "ClusterIP"]
    priority_classes: list[str] = ["*"]

    def allows_priority(self, name: str) -> bool:
        """Kubernetes' own classes outrank everything that a cluster runs, so no pattern stands for them."""
        if name.startswith("system-"):
            return name in self.priority_classes
        return any(fnmatchcase(name, pattern) for pattern in self.priority_classes)


class ResultsClaim(Settings):
    size: str = "5Gi"
    storage_class_name: str = ""
    access_mode: Literal["ReadWriteOnce", "ReadWriteMany"] = "ReadWriteOnce"


class Config(Settings):
    image: str
    runner_image: str
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: list[Reference] = Field(default_factory=list)
    namespaces: list[str] = Field(default_factory=list)
    """All when empty."""
    policy: Policy = Field(default_factory=Policy)
    allow_targets: bool = False
    results_claim: ResultsClaim = Field(default_factory=ResultsClaim)
    publish_resources: Resources
    tensorboard_resources: Resources
    stuck_pod_seconds: int = Field(120, ge=1)
    """How long a pod that cannot start may keep its node."""
    host: str = "0.0.0.0"
    metrics_port: int = 8080
    health_port: int = 8081

    @classmethod
    def from_environment(cls, variables: Mapping[str, str]) -> Self:
        images = {"image": variables["MODELPROFILE_IMAGE"], "runnerImage": variables["MODELPROFILE_RUNNER_IMAGE"]}
        return cls.model_validate(json.loads(variables["MODELPROFILE_CONFIG"]) | images)

    def container(self, name: str, *command: str) -> dict[str, Any]:
        """A container of our own image."""
        return {
            "name": name,
            "image": self.image,
            "imagePullPolicy": self.image_pull_policy,
            "command": ["python3", *command],
        }
