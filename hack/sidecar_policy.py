"""Writes the addition of modelprofile/api/sidecar.py in CEL, for the chart's MutatingAdmissionPolicy."""

import json

from modelprofile.api import sidecar

_NUMBER = "<number>"
# The chart sets these variables from its values.
_VARIABLES = ("variables.image", "variables.pullPolicy", "variables.resources")


def mutation() -> str:
    """An expression that gives a JSON patch."""
    parts = [part for field, entries in sidecar.METADATA.items() for part in _merged(field, entries)]
    for field, entries in sidecar.pod_additions(*_VARIABLES).items():
        parts.append(f"(has(object.spec.{field}) ? [] : [{_add(f'/spec/{field}', [])}])")
        parts += [f"[{_add(f'/spec/{field}/-', entry)}]" for entry in entries]
    for field, entries in sidecar.container_additions(_NUMBER).items():
        path = f"/spec/containers/{_NUMBER}/{field}"
        parts.append(_for_containers(_add(path, []), f"!has(container.{field})"))
        parts += [_for_containers(_add(f"{path}/-", entry)) for entry in entries]
    return " +\n".join(parts) + "\n"


def _merged(field: str, entries: dict[str, str]) -> list[str]:
    path = f"/metadata/{field}"
    additions = [f"[{_add(path + '/' + key.replace('/', '~1'), value)}]" for key, value in entries.items()]
    return [f"(has(object.metadata.{field}) ? [] : [{_add(path, {})}])", *additions]


def _for_containers(operation: str, *conditions: str) -> str:
    """Each operation has a loop of its own, since Kubernetes 1.34 cannot flatten a list."""
    no_daemon = f"!container.?env.orValue([]).exists(each, each.name == {_cel(sidecar.DAEMON_VARIABLE)})"
    return (
        f"object.spec.containers.transformList(number, container, {' && '.join((no_daemon, *conditions))}, {operation})"
    )


def _add(path: str, value: object) -> str:
    return f'JSONPatch{{op: "add", path: {_cel(path)}, value: {_cel(value)}}}'


def _cel(value: object) -> str:
    if isinstance(value, dict):  # Without dyn, all values of a map must have one type.
        return "{" + ", ".join(f"{_cel(key)}: dyn({_cel(each)})" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_cel, value))}]"
    return str(value) if value in _VARIABLES else json.dumps(value).replace(_NUMBER, '" + string(number) + "')
