"""`modelprofile run`: a pod's three stages as local processes."""

import json
import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from modelprofile.api.base import API_VERSION, KIND
from modelprofile.api.budget import Budget
from modelprofile.api.kwargs import changed_by_kubernetes
from modelprofile.api.pod import is_within
from modelprofile.api.report import AGAINST_FOLDER, LOG_FILE, PAGE_FILE
from modelprofile.api.run import RunError
from modelprofile.api.spec import Spec
from modelprofile.api.status import BaselineRun
from modelprofile.api.storage import is_url
from modelprofile.storage import Location

from ..assignments import assign
from ..errors import CommandError, Exit
from ..forms import is_manifest_file, is_script_file, manifest_of
from ..manifests import validate_spec
from ..output import note, print_report
from ..yaml_text import dump
from .sources import load_report

_DEFAULT_OUTPUT = "results"
_DEFAULT_SLOWDOWN_PERCENT = 10


def execute(options: Namespace) -> Exit:
    if sys.platform == "win32":
        raise CommandError("run needs Linux or macOS; on Windows use WSL, or submit the profile to a cluster")
    # The runner cannot be imported there.
    from .gate import Against, measure_and_publish
    from .recording import LocalProfile

    def load(file: str | None, manifest: dict[str, Any]) -> LocalProfile:
        path = Path(file if file and is_manifest_file(file) else "the command line")
        # On a cluster the output must lie in a claim; here any folder will do.
        spec = validate_spec({key: value for key, value in manifest["spec"].items() if key != "output"}, path)
        if spec.model and spec.model.kwargs and changed_by_kubernetes(spec.model.kwargs):
            text = json.dumps(spec.model.kwargs).replace("'", "''")
            note(f"kubectl apply would change these kwargs. For that, write them as kwargsJson: '{text}'")
        return LocalProfile(str(manifest["metadata"].get("name") or path.stem), spec, path.absolute().parent)

    profile = load(options.file, manifest := _manifest(options.file, options))
    if options.dry_run:
        print(dump({"apiVersion": API_VERSION, "kind": KIND} | manifest), end="")
        return Exit.DONE
    declared_output = manifest["spec"].get("output")
    output = Location(
        options.output or _declared_output(declared_output, profile.spec, profile.base) or _DEFAULT_OUTPUT
    )
    _limit_slowdown(profile.spec, has_baseline=options.baseline is not None or options.against is not None)
    if "" in (options.baseline, options.against):  # As a variable that is not set gives.
        raise CommandError("the baseline is an empty argument")
    # Before the run, so that a wrong path does not cost one.
    baseline: BaselineRun | Against | None = _read_baseline(options.baseline) if options.baseline else None
    if options.against:
        # A manifest says all of its own; another form gets the same inputs, arguments and settings as the new one.
        theirs = Namespace(**vars(options) | {"hf": None, "tune": False})
        if is_manifest_file(options.against):
            theirs.script = theirs.input = theirs.set = []
        baseline = Against(options.against, load(options.against, _manifest(options.against, theirs)))
    if profile.spec.nodes > 1:
        note(f"This machine is one node, so it runs one of the {profile.spec.nodes}.")
    try:
        result = measure_and_publish(profile, output, baseline)
    except RunError as error:
        raise CommandError(f"{error.verdict.reason}: {error}", Exit.for_reason(error.verdict.reason)) from None

    report = result.report
    note("")
    print_report(report, options.json)
    note("")
    note(f"Results: {result.folder / PAGE_FILE}")
    if result.was_interrupted:
        return Exit.INTERRUPTED
    if report.failure:
        note(f"Log: {result.folder / LOG_FILE}")
        return Exit.for_reason(report.failure.reason)
    if not (budget := report.budget):
        return Exit.DONE
    advice = ""
    if result.is_slower and budget.baseline:
        stored = output / budget.baseline.folder if budget.baseline.folder else budget.baseline.name
        before = result.folder / AGAINST_FOLDER if options.against else options.baseline or stored
        advice = (
            f" To see which operators grew: {shlex.join(['modelprofile', 'compare', str(before), str(result.folder)])}"
        )
    note(f"{budget.reason}: {budget.message}{advice}")
    return Exit.DONE if budget.passed else Exit.for_reason(budget.reason)


def _manifest(file: str | None, options: Namespace) -> dict[str, Any]:
    if file and is_script_file(file) and not Path(file).is_file():
        raise CommandError(f"cannot read {file}: there is no such file")
    manifest = manifest_of(file, options)
    assign(manifest, options)
    return manifest


def _limit_slowdown(spec: Spec, has_baseline: bool) -> None:
    if has_baseline:
        spec.budget = spec.budget or Budget()
        if spec.budget.max_slowdown_percent is None:
            spec.budget.max_slowdown_percent = _DEFAULT_SLOWDOWN_PERCENT
    elif spec.budget and (choice := spec.budget.baseline) and (choice.profile or choice.run):
        what = "a profile" if choice.profile else "a run"
        raise CommandError(f"budget.baseline names {what} on a cluster; give its results with --baseline FOLDER")


def _read_baseline(source: str) -> BaselineRun:
    from profiler_runner.judging import as_baseline, why_unusable

    report = load_report(source)
    if problem := why_unusable(report):
        raise CommandError(f"BaselineUnusable: the baseline {source} {problem}")
    return as_baseline(str(Location(source)).encode(errors="replace").decode(), report)


def _declared_output(output: Any, spec: Spec, base: Path) -> str | None:
    if output is None:
        return None
    if not isinstance(output, dict) or list(output) != ["path"] or not isinstance(path := output["path"], str):
        raise CommandError("spec.output takes one field, path")
    mounts = (volume.mount_path for volume in spec.volumes or ())
    if any(is_within(path, mount) and not Path(mount).exists() for mount in mounts):
        return None
    return path if is_url(path) else str(base / path)
