"""`kubectl modelprofile submit`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from modelprofile.api.base import API_VERSION, KIND
from modelprofile.api.kwargs import changed_by_kubernetes
from modelprofile.api.status import Phase
from modelprofile.api.workload import Model

from ..errors import CommandError, Exit
from ..manifests import choose_profile, read_objects, validate_spec
from ..output import note
from ..yaml_text import dump
from .arena_flags import apply_flags
from .copying.profile import profile_of_workload
from .following import follow, progress
from .inspect import show_result
from .kubectl import Kubectl


def execute(options: Namespace) -> Exit:
    manifest = _manifest(options)
    if options.dry_run:
        print(_as_text(manifest, options.output), end="")
        return Exit.DONE
    if options.loglevel == "debug":
        for line in _as_text(manifest, "yaml").splitlines():
            note(line)
    # The server makes a name up only for `create`.
    verb = "apply" if manifest["metadata"].get("name") else "create"
    stored = json.loads(Kubectl(options)(verb, "--filename=-", "--output=json", send=manifest))
    name, options.namespace = stored["metadata"]["name"], stored["metadata"]["namespace"]
    seen = stored.get("status", {}).get("observedGeneration") == stored["metadata"]["generation"]
    note(f"{name} is unchanged; set spec.runId, or delete it, to run it again" if seen else f"{name} submitted")
    status = None
    if options.wait:
        kubectl = Kubectl(options)
        status = follow(kubectl, name, lambda status: status.phase in (Phase.SUCCEEDED, Phase.FAILED), say=progress)
        stored = kubectl.profile(name)
    if options.output:
        print(_as_text(stored, options.output), end="")
    elif status:
        show_result(status)
    return Exit.for_reason(status.reason) if status else Exit.DONE


def _manifest(options: Namespace) -> dict[str, Any]:
    file = options.file or options.filename
    if not options.original and (options.container or options.writable or options.script):
        raise CommandError("--container, --writable and a command after -- go with --from")
    if options.original:
        if file or options.model_config_file:
            raise CommandError("give only one of --from, a manifest and --model-config-file")
        manifest = profile_of_workload(options)
    elif file:
        objects = read_objects(Path(file))
        manifest = choose_profile(objects, Path(file))
        if others := sorted({str(each["kind"]) for each in objects if "kind" in each} - {KIND}):
            note(f"Only the {KIND} is submitted; create the file's {', '.join(others)} with kubectl apply.")
        if "kind" not in manifest:
            raise CommandError("the cluster cannot read a config on this machine; give --data and --model-config-file")
    elif options.model_config_file:
        manifest = {"apiVersion": API_VERSION, "kind": KIND, "metadata": {}, "spec": {"model": None, "gpus": 0}}
        if options.gpus is None:
            note("No --gpus was given, so as in Arena this profiles on the CPU.")
    else:
        raise CommandError("give a manifest, --from KIND/NAME, or --name and --model-config-file")
    manifest["metadata"] |= {key: value for key in ("name", "namespace") if (value := getattr(options, key))}
    if not (manifest["metadata"].get("name") or manifest["metadata"].get("generateName")):
        raise CommandError("the profile needs a name; give --name")
    try:
        apply_flags(manifest["spec"], options)
    except (AttributeError, TypeError):
        validate_spec(manifest["spec"], file)  # A part of the manifest has the wrong type; this names it.
        raise
    spec = validate_spec(manifest["spec"], file or options.original or "the flags")
    if spec.model and spec.model.kwargs and changed_by_kubernetes(spec.model.kwargs):
        spec.model = _with_kwargs_as_text(spec.model)
    # As `run` understands it, since the server refuses a number in quotes.
    return manifest | {"spec": spec.model_dump(mode="json", exclude_unset=True)}


def _with_kwargs_as_text(model: Model) -> Model:
    given = model.model_dump(exclude_unset=True)
    return Model.model_validate(given | {"kwargs": None, "kwargsJson": json.dumps(given["kwargs"])})


def _as_text(manifest: dict[str, Any], form: str | None) -> str:
    return json.dumps(manifest, indent=2) + "\n" if form == "json" else dump(manifest)
