"""Turns Arena's flags into fields of a spec."""

import re
from argparse import Namespace
from typing import Any

from ..errors import CommandError
from ..output import note

_TOLERATION = re.compile(r"(?P<key>[^=:,]+)(=(?P<value>[^:,]*))?(:(?P<effect>[^,]*))?(,(?P<operator>\w+))?")


def apply_flags(spec: dict[str, Any], options: Namespace) -> None:
    def put(path: str, value: Any, *, add: bool = False) -> None:
        if value in (None, "", [], {}):
            return
        *parents, last = path.split(".")
        node = spec
        for parent in parents:
            node[parent] = node.get(parent) or {}
            node = node[parent]
        node[last] = [*(node.get(last) or ()), *value] if add else value

    if options.model_config_file:
        spec["model"] = {"configFile": options.model_config_file}
    put("image", options.image)
    put("imagePullPolicy", options.image_pull_policy)
    put("gpus", options.gpus)
    claims = (_split(text, ":", "--data CLAIM:/PATH") for text in options.data)
    put("volumes", [{"claimName": claim, "mountPath": path} for claim, path in claims], add=True)
    put("output.path", options.report_path)
    put("benchmark.concurrency", options.concurrency)
    # In Arena 0 means unset, and requests wins over duration.
    if options.requests or options.duration:
        for field in ("requests", "durationSeconds"):
            (spec.get("benchmark") or {}).pop(field, None)
        put("benchmark.requests", options.requests or None)
        put("benchmark.durationSeconds", None if options.requests else options.duration)
    put("tensorboard.enabled", options.tensorboard and options.tensorboard == "true")
    for amounts in ("requests", "limits"):
        put(f"pod.resources.{amounts}.cpu", options.cpu)
        put(f"pod.resources.{amounts}.memory", options.memory)
    variables = (_split(text, "=", "--env NAME=VALUE") for text in options.env)
    put("pod.env", [{"name": name, "value": value} for name, value in variables], add=True)
    put("pod.nodeSelector", dict(_split(text, "=", "--selector LABEL=VALUE") for text in options.selector))
    put("pod.tolerations", list(map(_toleration, options.toleration)), add=True)
    put("pod.imagePullSecrets", [{"name": name} for name in options.image_pull_secret], add=True)
    if options.tensorboard_image:
        note("--tensorboard-image is not used: TensorBoard runs in the installation's own image.")


def _split(text: str, separator: str, form: str) -> tuple[str, str]:
    left, found, right = text.partition(separator)
    if not left or not found:
        raise CommandError(f"{text!r} does not have the form {form}")
    return left, right


def _toleration(text: str) -> dict[str, str]:
    if text == "all":
        return {"operator": "Exists"}
    if not (parts := _TOLERATION.fullmatch(text)):
        raise CommandError(f"{text!r} does not have the form --toleration KEY[=VALUE][:EFFECT[,OPERATOR]]")
    given = {name: value for name, value in parts.groupdict().items() if value}
    toleration = {"operator": "Equal" if "value" in given else "Exists", **given}
    return {name: value for name, value in toleration.items() if name != "value" or toleration["operator"] != "Exists"}
