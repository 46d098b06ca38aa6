"""`modelprofile run`: a pod's three stages as local processes."""

import importlib.util
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from modelprofile.api.pod import is_within
from modelprofile.api.report import PAGE_FILE
from modelprofile.api.run import RECORDER_PROGRAM, Request, RunError
from modelprofile.api.status import Reason
from modelprofile.report.folder import local_run_name

from ..errors import CommandError, Exit
from ..manifests import read_manifest, validate_spec
from ..output import note, print_report

_DEFAULT_OUTPUT = "results"


def execute(options: Namespace) -> Exit:
    file = Path(options.file)
    manifest = read_manifest(file)
    # On a cluster the output must lie in a claim; here any folder will do.
    declared_output = manifest["spec"].pop("output", None)
    spec = validate_spec(manifest["spec"], file)
    if sys.platform == "win32":
        raise CommandError("run needs Linux or macOS; on Windows use WSL, or submit the profile to a cluster")
    if not importlib.util.find_spec("torch"):
        raise CommandError("run needs torch: install it beside modelprofile, as the extra [runner] does")
    from profiler_runner.prepare import prepare
    from profiler_runner.publish import publish

    name, base = str(manifest["metadata"].get("name") or file.stem), file.absolute().parent
    absent_mounts = [volume.mount_path for volume in spec.volumes or () if not Path(volume.mount_path).exists()]
    output = Path(options.output or _declared_output(declared_output, absent_mounts, base) or _DEFAULT_OUTPUT)
    with tempfile.TemporaryDirectory(prefix="modelprofile-") as scratch:
        request = Request.for_spec(
            spec, profile=name, run=local_run_name(name), scratch=scratch, output=output, base=base, cpu_if_no_gpu=True
        )
        try:
            prepare(request)
            _record(request)
            note("Analysing")
            report, folder = publish(request)
        except RunError as error:
            reason = error.verdict.reason
            status = Exit.FAILED if reason is Reason.PUBLISH_FAILED else Exit.BAD_INPUT
            raise CommandError(f"{reason}: {error}", status) from None
    note("")
    print_report(report, options.json)
    note("")
    note(f"Results: {output / folder / PAGE_FILE}")
    return Exit.FAILED if report.failure else Exit.DONE


def _declared_output(output: Any, absent_mounts: list[str], base: Path) -> Path | None:
    if output is None:
        return None
    if not isinstance(output, dict) or list(output) != ["path"] or not isinstance(output["path"], str):
        raise CommandError("spec.output takes one field, path")
    return None if any(is_within(output["path"], mount) for mount in absent_mounts) else base / output["path"]


def _record(request: Request) -> None:
    command = [sys.executable, str(request.scratch / RECORDER_PROGRAM)]
    with subprocess.Popen(command, stdout=sys.stderr, cwd=request.base) as recorder:
        try:
            recorder.wait()
        finally:
            recorder.terminate()
