"""`--set FIELD=VALUE`, and `--tune`, which is short for one."""

import re
from argparse import Namespace
from typing import Any

import yaml
from pydantic import ValidationError

from modelprofile.api.spec import Spec

from .errors import CommandError
from .yaml_text import load_documents

# As in Helm: a.b[0].c, with a backslash before a dot that is part of a key.
_STEP = re.compile(r"\[(\d+)\]|((?:\\\.|[^.\[\]])+)")
Path = list[str | int]


def assign(manifest: dict[str, Any], options: Namespace) -> None:
    """A value is YAML, and null removes the field. Fields are the spec's, unless they start with `metadata.`."""
    typed = []
    for assignment in [*(["tuning.enabled=true"] if options.tune else []), *options.set]:
        field, found, text = assignment.partition("=")
        path: Path = [int(index) if index else key.replace("\\.", ".") for index, key in _STEP.findall(field)]
        if not found or not path or path in (["spec"], ["metadata"]):
            raise CommandError(f"--set {assignment}: give FIELD=VALUE, as in profiler.withStack=true")
        path = path if path[0] in ("spec", "metadata") else ["spec", *path]
        _put(manifest, path, text if path[0] == "metadata" else _parsed(text, assignment), assignment)
        typed.append((path, text, assignment))
    # In `runId=1.10`, the field says that this is text.
    needing_text = _places_needing_text(manifest["spec"])
    for path, text, assignment in typed:
        if list(map(str, path[1:])) in needing_text:
            _put(manifest, path, text, assignment)


def _parsed(text: str, assignment: str) -> Any:
    try:
        return next(iter(load_documents(text.encode(errors="replace"))), text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise CommandError(f"--set {assignment}: the value is not YAML; put text in quotes ({error})") from None


def _put(node: Any, path: Path, value: Any, assignment: str) -> None:
    step, *rest = path
    if isinstance(node, list) and isinstance(step, str) and step.isdigit():
        step = int(step)
    if type(node) is not (list if isinstance(step, int) else dict):
        raise CommandError(f"--set {assignment}: {step} cannot be a part of {node!r:.60}")
    if isinstance(step, int) and isinstance(node, list):
        if step > len(node):
            raise CommandError(f"--set {assignment}: that list has {len(node)} entries, counted from 0")
        node += [None] * (step == len(node))
    if rest:
        if (node[step] if isinstance(step, int) else node.get(step)) is None:
            node[step] = [] if isinstance(rest[0], int) or rest[0] == "0" else {}
        _put(node[step], rest, value, assignment)
    else:
        node[step] = value
        if value is None:
            del node[step]


def _places_needing_text(spec: dict[str, Any]) -> list[list[str]]:
    try:
        Spec.model_validate(spec)
    except ValidationError as error:
        places = [each["loc"] for each in error.errors() if each["type"] in ("string_type", "literal_error")]
        return [list(map(str, place)) for place in places]
    return []
