"""`modelprofile run`: a pod's three stages as local processes."""

import contextlib
import importlib.util
import shlex
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from modelprofile.api.budget import Budget, Judgement, Reference, judge
from modelprofile.api.pod import is_within
from modelprofile.api.report import PAGE_FILE, Report
from modelprofile.api.run import RECORDER_PROGRAM, Request, RunError
from modelprofile.api.spec import Spec
from modelprofile.api.status import Reason
from modelprofile.api.storage import is_url
from modelprofile.report.folder import local_run_name
from modelprofile.report.summary import summarise
from modelprofile.storage import Location

from ..errors import CommandError, Exit
from ..manifests import choose_profile, read_objects, validate_spec
from ..output import note, print_report
from .sources import load_report

_DEFAULT_OUTPUT = "results"
_DEFAULT_SLOWDOWN_PERCENT = 10


def execute(options: Namespace) -> Exit:
    file, manifest = _read_manifest(options)
    # On a cluster the output must lie in a claim; here any folder will do.
    declared_output = manifest["spec"].pop("output", None)
    if options.tune and isinstance(tuning := manifest["spec"].get("tuning") or {}, dict):
        manifest["spec"]["tuning"] = tuning | {"enabled": True}
    spec, base = validate_spec(manifest["spec"], file), file.absolute().parent
    output = Location(options.output or _declared_output(declared_output, spec, base) or _DEFAULT_OUTPUT)
    baseline = _read_baseline(options.baseline, spec)

    report, folder, was_interrupted = _profile(spec, str(manifest["metadata"].get("name") or file.stem), output, base)
    note("")
    print_report(report, options.json)
    note("")
    note(f"Results: {folder / PAGE_FILE}")
    if was_interrupted:
        return Exit.INTERRUPTED
    if report.failure:
        return Exit.for_reason(report.failure.reason)
    if spec.budget is None:
        return Exit.DONE
    reference: Reference | Judgement = Judgement(
        Reason.NO_BASELINE, "No --baseline was given, so no slowdown was judged."
    )
    if baseline:
        command = shlex.join(["modelprofile", "compare", options.baseline, str(folder)])
        reference = Reference(options.baseline, summarise(baseline), command)
    judgement = judge(spec.budget, summarise(report), reference)
    note(f"{judgement.reason}: {judgement.message}")
    return Exit.DONE if judgement.passed else Exit.for_reason(judgement.reason)


def _read_manifest(options: Namespace) -> tuple[Path, dict[str, Any]]:
    """For a bare command, the manifest that it stands for, as if that lay in the current folder."""
    if bool(options.file) == bool(options.script):
        raise CommandError("give either a manifest, or -- and the command that starts a script")
    if options.file:
        return Path(options.file), choose_profile(read_objects(Path(options.file)), Path(options.file))
    programs = (word for word in options.script if word.endswith((".py", ".sh")))
    name = Path(next(programs, options.script[0])).stem or "script"
    return Path("the command"), {"metadata": {"name": name}, "spec": {"script": {"command": options.script}}}


def _read_baseline(source: str | None, spec: Spec) -> Report | None:
    """Before the run, so that a wrong path does not cost one."""
    if source is None:
        if spec.budget and spec.budget.baseline and spec.budget.baseline.profile:
            raise CommandError("budget.baseline names a profile on a cluster; give its results with --baseline FOLDER")
        return None
    baseline = load_report(source)
    if baseline.failure or not baseline.benchmark:
        raise CommandError(f"the baseline {source} is not a completed run with a benchmark")
    spec.budget = spec.budget or Budget()
    if spec.budget.max_slowdown_percent is None:
        spec.budget.max_slowdown_percent = _DEFAULT_SLOWDOWN_PERCENT
    return baseline


def _declared_output(output: Any, spec: Spec, base: Path) -> str | None:
    if output is None:
        return None
    if not isinstance(output, dict) or list(output) != ["path"] or not isinstance(path := output["path"], str):
        raise CommandError("spec.output takes one field, path")
    mounts = (volume.mount_path for volume in spec.volumes or ())
    if any(is_within(path, mount) and not Path(mount).exists() for mount in mounts):
        return None
    return path if is_url(path) else str(base / path)


def _profile(spec: Spec, name: str, output: Location, base: Path) -> tuple[Report, Location, bool]:
    """The report, its folder, and whether the run was interrupted."""
    if sys.platform == "win32":
        raise CommandError("run needs Linux or macOS; on Windows use WSL, or submit the profile to a cluster")
    if not spec.script and not importlib.util.find_spec("torch"):
        raise CommandError("run needs torch: install it beside modelprofile, as the extra [runner] does")
    from profiler_runner.node_output import NodeOutput
    from profiler_runner.prepare import prepare
    from profiler_runner.publish import publish

    if spec.nodes > 1:
        note(f"This machine is one node, so it runs one of the {spec.nodes}.")
    with tempfile.TemporaryDirectory(prefix="modelprofile-") as scratch:
        here = {"scratch": scratch, "output": output.text, "base": base, "is_local": True, "nodes": 1}
        request = Request.for_spec(spec, profile=name, run=local_run_name(name), **here)
        try:
            prepare(request)
            was_pressed = _record(request)
            recorded = NodeOutput(request.scratch, 0)
            was_interrupted = recorded.exit.interrupted if recorded.exit else was_pressed
            if was_interrupted and not recorded.has_measurements():
                raise KeyboardInterrupt
            note("Analysing")
            report, folder = publish(request, [recorded])
        except RunError as error:
            raise CommandError(f"{error.verdict.reason}: {error}", Exit.for_reason(error.verdict.reason)) from None
    return report, output / folder, was_interrupted


def _record(request: Request) -> bool:
    """Says whether Ctrl-C was pressed."""
    command = [sys.executable, str(request.scratch / RECORDER_PROGRAM)]
    with subprocess.Popen(command, stdout=sys.stderr, cwd=request.base) as recorder:
        try:
            recorder.wait()
        except KeyboardInterrupt:
            recorder.terminate()
            # It is putting files back from scratch, which must outlast it whatever is pressed.
            while recorder.returncode is None:
                with contextlib.suppress(KeyboardInterrupt):
                    recorder.wait()
            return True
    return False
