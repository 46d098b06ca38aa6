"""The last stage: waits for the recorder, analyses what it left, and publishes the results folder."""

import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from modelprofile.api.report import Report
from modelprofile.api.run import PUBLISH_SECONDS, Request, RunError, Verdict, timeout_remedy
from modelprofile.api.status import Reason
from modelprofile.report.folder import folder_name, new_results_folder
from modelprofile.storage import Location, StorageError

from .assembly import describe_benchmark, fill_folder, start_report
from .failures import find_failure, is_consequence
from .node_output import NodeOutput
from .nodes import discard_parts, gather, hand_over, withdraw
from .recorder import contract
from .recorder.scratch import Scratch, save
from .retention import remove_old_runs
from .stage import run_as_container
from .verdicts import verdict_of
from .watch.summary import watch_processes, write_stacks

_RECORDER_GRACE_SECONDS = 10
_POLL_SECONDS = 0.05
_HEAD_START_SECONDS = 15


def publish(
    request: Request, nodes: list[NodeOutput], add_files: Callable[[Path], None] | None = None
) -> tuple[Report, str]:
    """Publish what was recorded, also of a run that failed; return the report and its folder's name."""
    watched = watch_processes(nodes)
    report = start_report(nodes, watched, request)
    if not request.is_local:
        # Should this container be killed, the end of its log is all that reaches status.
        print(describe_benchmark(report), flush=True)
    name = folder_name(request.run, report.created_at, request.node)
    earlier = f" Before that: {report.failure.message}" if report.failure else ""
    with _failing_to_write(request, earlier), new_results_folder(Location(request.output), name) as folder:
        write_stacks(folder, watched)
        fill_folder(folder, report, nodes, request)
        if add_files:
            add_files(folder)
    return report, name


@contextmanager
def _failing_to_write(request: Request, earlier: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_remote = isinstance(error, StorageError) and Location(request.output).is_remote
        remedy = "Check the storage service, and run again." if is_remote else "Make room there, or record fewer steps."
        cause = f"The results could not be written to {request.output}: {error.strerror or error}."
        raise RunError(Reason.PUBLISH_FAILED, f"{cause} {remedy}{earlier}") from None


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


def _wait_for_recorder(scratch: Scratch, timeout_seconds: int, remedy: str) -> None:
    # No deadline here: the image may still be on its way, and the operator ends a run that cannot start.
    while not scratch.lock.exists():
        time.sleep(_POLL_SECONDS)
    try:
        with _deadline(timeout_seconds + _RECORDER_GRACE_SECONDS):
            scratch.wait_for_supervisor()
    except RunError:
        message = f"The workload was still running after {timeout_seconds} s. {remedy}"
        with suppress(OSError):
            save(scratch.exit, contract.Exit(1, failure=contract.Failure(contract.Reason.TIMED_OUT, message)))


def _wait_and_publish(request: Request) -> Verdict | None:
    _wait_for_recorder(Scratch(request.scratch), request.timeout_seconds, timeout_remedy(request.script))
    own = NodeOutput(request.scratch, request.node)
    if own.exit and own.exit.interrupted:
        sys.exit(128 + signal.SIGTERM)  # The pod is being removed, which says nothing about the workload.
    failure = find_failure(own, request.nodes)
    if failure and request.nodes > 1 and is_consequence(failure):
        time.sleep(_HEAD_START_SECONDS)  # The first verdict ends the run, and should be that of the node at fault.
    with _deadline(PUBLISH_SECONDS), tempfile.TemporaryDirectory() as parts:
        with _failing_to_write(request):
            if request.node and not failure:
                hand_over(own, request)
                return None
            others = [] if failure else gather(request, Path(parts))
        if not failure:
            # The work is done: finishing within the pod's grace period saves running it again.
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        report, folder = publish(request, [own, *others])
        discard_parts(request)
        trouble = remove_old_runs(request, report)
    return verdict_of(report, folder, request, trouble)


if __name__ == "__main__":
    run_as_container(_wait_and_publish, when_stopped=withdraw)
