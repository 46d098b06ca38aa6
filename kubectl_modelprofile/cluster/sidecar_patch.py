"""`kubectl modelprofile patch`: what the chart's admission policy would add, for clusters that cannot run it."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from modelprofile.api import sidecar
from modelprofile.api.sidecar import Body

from ..errors import CommandError, Exit
from ..manifests import read_objects
from ..output import note
from .kubectl import Kubectl

_OPERATOR = "app.kubernetes.io/name=modelprofile,app.kubernetes.io/component=operator"


def execute(options: Namespace) -> Exit:
    source = options.workload
    is_file = Path(source).exists() or source.endswith((".yaml", ".yml", ".json"))
    objects = read_objects(Path(source)) if is_file else [Kubectl(options).get("--", source)]
    if len(objects) != 1 or "items" in objects[0] or not (templates := list(_templates(objects[0], ""))):
        raise CommandError(f"{source} must be one workload with a pod in it, such as deployment/NAME or a Job's file")
    image = options.image or _installed_image(options)
    if not (operations := [each for path, pod in templates for each in _operations(path, pod, image)]):
        note(f"{source} has the sidecar already.")
    print(json.dumps(operations))
    return Exit.DONE


def _templates(node: object, path: str) -> Iterator[tuple[str, Body]]:
    """Wherever they are, which differs for a CronJob, a PyTorchJob or a JobSet."""
    if isinstance(node, dict) and isinstance(spec := node.get("spec"), dict) and spec.get("containers"):
        yield path, node
    elif isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _templates(child, f"{path}/{_escaped(str(key))}")


def _operations(path: str, pod: Body, image: str) -> Iterator[Body]:
    spec = pod["spec"]
    if sidecar.has_sidecar(spec):
        return
    if not (metadata := pod.get("metadata") or {}):
        yield _add(f"{path}/metadata", {})
    for field, entries in sidecar.METADATA.items():
        if not metadata.get(field):
            yield _add(f"{path}/metadata/{field}", {})
        yield from (_add(f"{path}/metadata/{field}/{_escaped(key)}", value) for key, value in entries.items())
    yield from _appended(f"{path}/spec", spec, sidecar.pod_additions(image, "IfNotPresent"))
    for number, container in enumerate(spec["containers"]):
        if all(each.get("name") != sidecar.DAEMON_VARIABLE for each in container.get("env") or ()):
            additions = sidecar.container_additions(str(number))
            yield from _appended(f"{path}/spec/containers/{number}", container, additions)


def _appended(path: str, parent: Body, lists: dict[str, list[Body]]) -> Iterator[Body]:
    for field, entries in lists.items():
        if parent.get(field):
            yield from (_add(f"{path}/{field}/-", entry) for entry in entries)
        else:
            yield _add(f"{path}/{field}", entries)


def _add(path: str, value: object) -> Body:
    return {"op": "add", "path": path, "value": value}


def _escaped(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")


def _installed_image(options: Namespace) -> str:
    try:
        (operator,) = Kubectl(options).get("deployments", "--all-namespaces", f"--selector={_OPERATOR}")["items"]
    except (CommandError, ValueError):
        raise CommandError("cannot tell the chart's image from the cluster; give it as --image") from None
    return str(operator["spec"]["template"]["spec"]["containers"][0]["image"])
