"""docs/fields.md, from the CRD."""

import json
from collections.abc import Iterator
from typing import Any

_INTRODUCTION = """# Fields

`apiVersion: modelprofile.dev/v1alpha1`, `kind: ModelProfile`, short name `mprof`. \
`kubectl explain modelprofile.spec` shows the same text.
"""


def field_reference(definition: dict[str, Any]) -> str:
    properties = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
    heading = "| Field | Type | Default | Meaning |\n|---|---|---|---|\n"
    return _INTRODUCTION + "".join(
        f"\n## {part}\n\n{_meaning(properties[part])}\n\n{heading}{''.join(_rows(properties[part], ''))}"
        for part in ("spec", "status")
    )


def _rows(node: dict[str, Any], prefix: str) -> Iterator[str]:
    for name, field in node.get("properties", {}).items():
        default = "required" if name in node.get("required", ()) else ""
        if field.get("default", {}) != {}:
            default = f"`{json.dumps(field['default'])}`"
        yield f"| `{prefix}{name}` | {_type(field)} | {default} | {_meaning(field)} |\n"
        yield from _rows(field.get("items", field), f"{prefix}{name}{'[]' if 'items' in field else ''}.")


def _type(field: dict[str, Any]) -> str:
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"] if choice)
    if "items" in field:
        return f"list of {_type(field['items'])}"
    return "map" if "additionalProperties" in field else str(field.get("type", "any"))


def _meaning(field: dict[str, Any]) -> str:
    rules = [rule["message"] for rule in field.get("items", field).get("x-kubernetes-validations", ())]
    return str(field["description"]) + (f" Rules: {'; '.join(rules)}." if rules else "")
