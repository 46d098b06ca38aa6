"""Writes the addition of modelprofile/api/sidecar.py in CEL, for the chart's MutatingAdmissionPolicy."""

import json

from modelprofile.api import sidecar

_NUMBER = "<number>"
# The chart sets these variables from its values.
_VARIABLES = ("variables.image", "variables.pullPolicy", "variables.resources")


def mutation() -> str:
    """An expression that gives a JSON patch."""
    in_container = _appended("container", f"/spec/containers/{_NUMBER}", sidecar.container_additions(_NUMBER))
    has_daemon = f"has(container.env) && container.env.exists(each, each.name == {_cel(sidecar.DAEMON_VARIABLE)})"
    parts = [
        *(_merged(field, entries) for field, entries in sidecar.METADATA.items()),
        _appended("object.spec", "/spec", sidecar.pod_additions(*_VARIABLES)),
        f"object.spec.containers.transformList(number, container, !({has_daemon}),\n{in_container}).flatten()",
    ]
    return " +\n".join(parts) + "\n"


def _merged(field: str, entries: dict[str, str]) -> str:
    path = f"/metadata/{field}"
    additions = ", ".join(_add(f"{path}/{key.replace('/', '~1')}", value) for key, value in entries.items())
    return f"(has(object.metadata.{field}) ? [] : [{_add(path, {})}]) + [{additions}]"


def _appended(parent: str, path: str, lists: dict[str, list[sidecar.Body]]) -> str:
    parts = []
    for field, entries in lists.items():
        parts.append(f"(has({parent}.{field}) ? [] : [{_add(f'{path}/{field}', [])}])")
        parts += [f"[{_add(f'{path}/{field}/-', entry)}]" for entry in entries]
    return " +\n".join(parts)


def _add(path: str, value: object) -> str:
    return f'JSONPatch{{op: "add", path: {_cel(path)}, value: {_cel(value)}}}'


def _cel(value: object) -> str:
    if isinstance(value, dict):  # Without dyn, all values of a map must have one type.
        return "{" + ", ".join(f"{_cel(key)}: dyn({_cel(each)})" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_cel, value))}]"
    return str(value) if value in _VARIABLES else json.dumps(value).replace(_NUMBER, '" + string(number) + "')
