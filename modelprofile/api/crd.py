"""The CustomResourceDefinition, generated from the models."""

import json
from typing import Any

from .base import GROUP, KIND, PLURAL, VERSION
from .spec import Spec
from .status import Status

# (heading, type, path, priority); priority 1 shows only with `-o wide`.
_COLUMNS = (
    ("Phase", "string", ".status.phase", 0),
    ("Reason", "string", ".status.reason", 0),
    ("GPUs", "integer", ".status.run.gpus", 0),
    ("P50-ms", "number", ".status.summary.latencyP50Ms", 0),
    ("Throughput", "number", ".status.summary.throughput", 0),
    ("Bottleneck", "string", ".status.summary.bottleneck", 0),
    ("Duration", "string", ".status.duration", 0),
    ("Age", "date", ".metadata.creationTimestamp", 0),
    ("Speedup", "number", ".status.summary.speedup", 1),
    ("Device", "string", ".status.summary.device", 1),
    ("Message", "string", ".status.message", 1),
)


def structural_schema(model: type[Spec] | type[Status]) -> dict[str, Any]:
    """The model's JSON Schema in the subset that the API server accepts."""
    root = model.model_json_schema()
    definitions = root.pop("$defs")

    def convert(source: dict[str, Any]) -> dict[str, Any]:
        node = dict(source)
        if "anyOf" in node:
            (present,) = (choice for choice in node.pop("anyOf") if choice.get("type") != "null")
            return convert(present | node)
        if "$ref" in node:
            return convert(definitions[node.pop("$ref").rpartition("/")[2]] | node)
        node.pop("title", None)
        if node.get("default") in (None, []):
            node.pop("default", None)
        if "description" in node:
            node["description"] = " ".join(node["description"].split())
        if "exclusiveMinimum" in node:
            node["minimum"], node["exclusiveMinimum"] = node["exclusiveMinimum"], True
        if "items" in node:
            node["items"] = convert(node["items"])
            # kubectl and Argo CD compare lists whole, so a default inside one would show as a change for ever.
            for field in node["items"].get("properties", {}).values():
                if "default" in field:
                    field["description"] += f" {json.dumps(field.pop('default'))} when absent."
        extra = node.pop("additionalProperties", False)
        if extra is True:
            node["x-kubernetes-preserve-unknown-fields"] = True
        elif extra:
            node["additionalProperties"] = convert(extra)
        if "properties" in node:
            node["properties"] = {name: convert(field) for name, field in node["properties"].items()}
            for name, field in source["properties"].items():
                # The server fills in nested defaults only below a parent that has a default itself.
                converted = node["properties"][name]
                has_defaults = any("default" in child for child in converted.get("properties", {}).values())
                if "$ref" in field and has_defaults and name not in node.get("required", ()):
                    converted["default"] = {}
        return node

    return convert(root)


def custom_resource_definition() -> dict[str, Any]:
    schema = {
        "type": "object",
        "description": "Profiles a PyTorch model, and says why it is slow and what to change.",
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": structural_schema(Spec),
            # kstatus calls an object without status healthy; generation -1 says that it is not yet seen.
            "status": structural_schema(Status) | {"default": {"observedGeneration": -1}},
        },
    }
    columns = [
        {"name": name, "type": kind, "jsonPath": path, "priority": priority} for name, kind, path, priority in _COLUMNS
    ]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{PLURAL}.{GROUP}",
            # Deleting the definition would delete every profile.
            "annotations": {"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Delete=false"},
        },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": KIND, "plural": PLURAL, "singular": KIND.lower(), "shortNames": ["mprof"]},
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": columns,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }
