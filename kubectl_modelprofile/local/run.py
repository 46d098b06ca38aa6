"""`modelprofile run`: a pod's three stages as local processes."""

import json
import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from modelprofile.api.budget import Budget
from modelprofile.api.kwargs import changed_by_kubernetes
from modelprofile.api.pod import is_within
from modelprofile.api.report import AGAINST_FOLDER, PAGE_FILE
from modelprofile.api.run import RunError
from modelprofile.api.spec import Spec
from modelprofile.api.status import BaselineRun
from modelprofile.api.storage import is_url
from modelprofile.storage import Location

from ..errors import CommandError, Exit
from ..manifests import choose_profile, read_objects, validate_spec
from ..output import note, print_report
from .sources import load_report

_DEFAULT_OUTPUT = "results"
_DEFAULT_SLOWDOWN_PERCENT = 10


def execute(options: Namespace) -> Exit:
    if sys.platform == "win32":
        raise CommandError("run needs Linux or macOS; on Windows use WSL, or submit the profile to a cluster")
    # The runner cannot be imported there.
    from .gate import Against, measure_and_publish
    from .recording import LocalProfile

    def load(file: Path, manifest: dict[str, Any]) -> LocalProfile:
        # On a cluster the output must lie in a claim; here any folder will do.
        spec = validate_spec({key: value for key, value in manifest["spec"].items() if key != "output"}, file)
        if spec.model and spec.model.kwargs and changed_by_kubernetes(spec.model.kwargs):
            text = json.dumps(spec.model.kwargs).replace("'", "''")
            note(f"kubectl apply would change these kwargs. For that, write them as kwargsJson: '{text}'")
        return LocalProfile(str(manifest["metadata"].get("name") or file.stem), spec, file.absolute().parent)

    file, manifest = _read_manifest(options)
    if options.tune and isinstance(tuning := manifest["spec"].get("tuning") or {}, dict):
        manifest["spec"]["tuning"] = tuning | {"enabled": True}
    profile = load(file, manifest)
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
        other = Path(options.against)
        baseline = Against(options.against, load(other, choose_profile(read_objects(other), other)))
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


def _read_manifest(options: Namespace) -> tuple[Path, dict[str, Any]]:
    """For a bare command, the manifest that it stands for, as if that lay in the current folder."""
    if bool(options.file) == bool(options.script):
        raise CommandError("give either a manifest, or -- and the command that starts a script")
    if options.file:
        return Path(options.file), choose_profile(read_objects(Path(options.file)), Path(options.file))
    programs = (word for word in options.script if word.endswith((".py", ".sh")))
    name = Path(next(programs, options.script[0])).stem or "script"
    return Path("the command"), {"metadata": {"name": name}, "spec": {"script": {"command": options.script}}}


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
