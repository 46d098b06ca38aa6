"""`kubectl modelprofile attach`."""

import json
from argparse import Namespace

from modelprofile.api.base import API_VERSION, KIND
from modelprofile.api.children import dns_label
from modelprofile.api.status import Phase

from ..errors import CommandError, Exit
from ..manifests import validate_spec
from ..output import note
from ..yaml_text import dump
from .following import follow, progress
from .inspect import show_result
from .kubectl import Kubectl


def execute(options: Namespace) -> Exit:
    if (options.pod is None) == (options.selector is None):
        raise CommandError("give a pod's name, or -l LABEL=VALUE")
    pod = options.pod and options.pod.removeprefix("pods/").removeprefix("pod/")
    selector = None if options.selector is None else _read_selector(options.selector)
    target = {"pod": pod, "selector": selector, "container": options.container, "seconds": options.seconds}
    given = {"target": {key: value for key, value in target.items() if value is not None}}
    spec = validate_spec(given | ({"tensorboard": {"enabled": True}} if options.tensorboard else {}), "the arguments")
    # A new name each time, so that it traces now and leaves earlier results as they are.
    metadata = {"name": options.name} if options.name else {"generateName": f"{dns_label(pod or 'attach', 40)}-"}
    manifest = {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": metadata,
        "spec": spec.model_dump(mode="json", exclude_unset=True),
    }
    if options.dry_run:
        print(dump(manifest), end="")
        return Exit.DONE
    kubectl = Kubectl(options)
    name = json.loads(kubectl("create", "--filename=-", "--output=json", send=manifest))["metadata"]["name"]
    note(f"{name} submitted")
    status = follow(kubectl, name, lambda status: status.phase in (Phase.SUCCEEDED, Phase.FAILED), say=progress)
    show_result(status)
    if status.phase is Phase.SUCCEEDED:
        note(f"`kubectl modelprofile report {name}` shows all of it, and `rerun {name}` traces again.")
    return Exit.for_reason(status.reason)


def _read_selector(text: str) -> dict[str, str]:
    selector: dict[str, str] = {}
    for part in text.split(","):
        key, equals, value = (each.strip() for each in part.replace("==", "=").partition("="))
        if not equals or key.endswith("!") or selector.setdefault(key, value) != value:
            raise CommandError(f"-l takes LABEL=VALUE, with commas between different labels, not {text!r}")
    return selector
