"""The last stage: waits for the recorder, analyses what it left, and publishes the results folder."""

import fcntl
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from modelprofile.analysis.analyze import analyze
from modelprofile.analysis.errors import TraceError
from modelprofile.api.report import LOG_FILE, Failure, Report
from modelprofile.api.run import PUBLISH_SECONDS, Request, RunError, Verdict
from modelprofile.api.status import Reason
from modelprofile.report.folder import folder_name, new_results_folder, write_report
from modelprofile.report.summary import headline, summarise
from modelprofile.report.trace_files import write_trace_files

from .outcome import is_own_file, read_ending, read_outcome
from .recorder.scratch import Ending, Scratch, save
from .stage import run_as_container

_RECORDER_GRACE_SECONDS = 10
_POLL_SECONDS = 0.05


def publish(request: Request) -> tuple[Report, str]:
    """Publish what was recorded, also of a run that failed; return the report and its folder's name."""
    scratch = Scratch(request.scratch)
    outcome = read_outcome(scratch, request.timeout_seconds)
    report = Report(name=request.profile, created_at=datetime.now(UTC), **dict(outcome))
    name = folder_name(request.run, report.created_at)
    try:
        with new_results_folder(request.output, name) as folder:
            _add_traces(scratch, report, folder)
            if is_own_file(scratch, scratch.log):
                shutil.copyfile(scratch.log, folder / LOG_FILE)
            write_report(folder, report)
    except OSError as error:
        cause = f"The results could not be written to {request.output}: {error.strerror or error}."
        earlier = f" Before that: {report.failure.message}" if report.failure else ""
        raise RunError(Reason.PUBLISH_FAILED, f"{cause} Make room there, or record fewer steps.{earlier}") from error
    return report, name


def _add_traces(scratch: Scratch, report: Report, folder: Path) -> None:
    traces = [path for path in sorted(scratch.traces.glob("*.json")) if is_own_file(scratch, path)]
    try:
        analyze(traces, report, partial(write_trace_files, folder))
    except TraceError as error:
        report.failure = report.failure or Failure(reason=Reason.WORKLOAD_FAILED, message=f"{error}.")
    report.failure = report.failure or _unusable_traces(report)


def _unusable_traces(report: Report) -> Failure | None:
    findings = {finding.id: finding for finding in report.findings}
    if not report.workers or any(worker.cut_short for worker in report.workers):
        return Failure(
            reason=Reason.PUBLISH_FAILED,
            message="torch did not write its whole trace. Make room on the node's disk, or record fewer steps.",
        )
    if "KernelsMissing" in findings and not any(worker.kernels for worker in report.workers):
        missing = findings["KernelsMissing"]
        return Failure(reason=Reason.KERNELS_MISSING, message=f"{missing.evidence} {missing.fix}")
    return None


@contextmanager
def _deadline(seconds: int) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise RunError(Reason.PUBLISH_FAILED, f"Publishing took more than {seconds} s. Record fewer steps.")

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def _wait_for_recorder(scratch: Scratch, timeout_seconds: int) -> None:
    # No deadline here: the image may still be on its way, and the operator ends a run that cannot start.
    while not scratch.lock.exists():
        time.sleep(_POLL_SECONDS)
    try:
        with scratch.lock.open("rb") as lock, _deadline(timeout_seconds + _RECORDER_GRACE_SECONDS):
            fcntl.flock(lock, fcntl.LOCK_SH)
    except RunError:
        with suppress(OSError):
            save(scratch.ending, Ending(exit_code=1, timed_out=True))


def _wait_and_publish(request: Request) -> Verdict:
    scratch = Scratch(request.scratch)
    _wait_for_recorder(scratch, request.timeout_seconds)
    if (ending := read_ending(scratch)) and ending.interrupted:
        sys.exit(128 + signal.SIGTERM)  # The pod is being removed, which says nothing about the workload.
    if ending and ending.exit_code == 0:
        # The work is done: finishing within the pod's grace period saves running it again.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with _deadline(PUBLISH_SECONDS):
        report, folder = publish(request)
    if report.failure:
        return Verdict(reason=report.failure.reason, message=report.failure.message, folder=folder)
    return Verdict(reason=Reason.COMPLETED, message=headline(report), folder=folder, summary=summarise(report))


if __name__ == "__main__":
    run_as_container(_wait_and_publish)
