"""`kubectl modelprofile submit`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from modelprofile.api.base import API_VERSION, KIND
from modelprofile.api.kwargs import changed_by_kubernetes
from modelprofile.api.status import Phase
from modelprofile.api.workload import Model

from ..assignments import assign
from ..errors import CommandError, Exit
from ..forms import is_manifest_file, manifest_of
from ..manifests import read_objects, validate_spec
from ..output import note
from ..yaml_text import dump
from .arena_flags import apply_flags
from .copying.profile import profile_of_workload
from .following import follow, progress
from .inspect import show_result
from .kubectl import Kubectl
from .local_files import send_along


def execute(options: Namespace) -> Exit:
    manifest, code = _objects(options)
    if options.dry_run:
        both = {"apiVersion": "v1", "kind": "List", "items": [code, manifest]}
        print(_as_text(both if code else manifest, options.output), end="")
        return Exit.DONE
    if options.loglevel == "debug":
        for line in _as_text(manifest, "yaml").splitlines():
            note(line)
    # The server makes a name up only for `create`.
    verb = "apply" if manifest["metadata"].get("name") else "create"
    stored = json.loads(Kubectl(options)(verb, "--filename=-", "--output=json", send=manifest))
    if code:  # After the profile, with which it is to be deleted. The pod waits for it.
        owner = {"apiVersion": API_VERSION, "kind": KIND} | {key: stored["metadata"][key] for key in ("name", "uid")}
        code["metadata"]["ownerReferences"] = [owner]
        # A client-side apply would repeat the code in an annotation, which holds far less.
        Kubectl(options)("apply", "--server-side", "--filename=-", send=code)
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


def _given_manifest(file: str | None, options: Namespace) -> dict[str, Any]:
    if not options.original and (options.container or options.writable):
        raise CommandError("--container and --writable go with --from")
    if options.original:
        if file or options.model_config_file or options.hf or options.input:
            raise CommandError("--from takes the workload from the original; give no file, --hf or --input with it")
        manifest = profile_of_workload(options)
    elif file or options.hf or options.script:
        manifest = manifest_of(file, options)
        objects = read_objects(Path(file)) if file and is_manifest_file(file) else []
        if others := sorted({str(each["kind"]) for each in objects if "kind" in each} - {KIND}):
            note(f"Only the {KIND} is submitted; create the file's {', '.join(others)} with kubectl apply.")
        if "kind" not in manifest:
            raise CommandError("the cluster cannot read a config on this machine; give --data and --model-config-file")
    elif options.model_config_file:
        manifest = {"apiVersion": API_VERSION, "kind": KIND, "metadata": {}, "spec": {"model": None, "gpus": 0}}
        if options.gpus is None:
            note("No --gpus was given, so as in Arena this profiles on the CPU.")
    else:
        raise CommandError("give what run takes, --from KIND/NAME, or --name and --model-config-file")
    return manifest


def _objects(options: Namespace) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The profile, and a ConfigMap if it needs code from this machine."""
    file = options.file or options.filename
    manifest = _given_manifest(file, options)
    manifest["metadata"] |= {key: value for key in ("name", "namespace") if (value := getattr(options, key))}
    try:
        apply_flags(manifest["spec"], options)
    except (AttributeError, TypeError):
        validate_spec(manifest["spec"], file)  # A part of the manifest has the wrong type; this names it.
        raise
    assign(manifest, options)
    if not (manifest["metadata"].get("name") or manifest["metadata"].get("generateName")):
        raise CommandError("the profile needs a name; give --name")
    origin, code = file or options.original or "the flags", None
    spec = validate_spec(manifest["spec"], origin)
    if (file or options.hf or options.script) and not options.original and not is_manifest_file(file):
        code = send_along(manifest)
        spec = validate_spec(manifest["spec"], origin)
    if spec.model and spec.model.kwargs and changed_by_kubernetes(spec.model.kwargs):
        spec.model = _with_kwargs_as_text(spec.model)
    # As `run` understands it, since the server refuses a number in quotes.
    return manifest | {"spec": spec.model_dump(mode="json", exclude_unset=True)}, code


def _with_kwargs_as_text(model: Model) -> Model:
    given = model.model_dump(exclude_unset=True)
    return Model.model_validate(given | {"kwargs": None, "kwargsJson": json.dumps(given["kwargs"])})


def _as_text(manifest: dict[str, Any], form: str | None) -> str:
    return json.dumps(manifest, indent=2) + "\n" if form == "json" else dump(manifest)
