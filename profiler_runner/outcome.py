"""Judges how a node's recording ended."""

import re
import signal

from modelprofile.api.report import Failure
from modelprofile.api.run import Request, shorten
from modelprofile.api.status import Reason

from .leavings import Leavings
from .recorder.scratch import Ending

_LOST_PEER = re.compile(r"Connection (closed|reset|refused)|Broken pipe|ncclRemoteError|DistNetworkError|Read error")
_NO_STEPS = (
    "The script ended before any step of it was seen. It needs torch 2.4 or newer under Python 3.10 or newer, and "
    "must keep PYTHONPATH (so no `python -I`). With no optimizer and no module it has to run for 5 s or more."
)


def is_consequence(failure: Failure) -> bool:
    """Whether it only says that another rank has gone."""
    return bool(_LOST_PEER.search(failure.message))


def find_failure(left: Leavings, request: Request) -> Failure | None:
    ending = left.ending
    if ending and ending.log_error:
        message = f"The workload's output could not be kept: {ending.log_error}. Make room on the node's disk."
        return Failure(reason=Reason.PUBLISH_FAILED, message=message)
    if ending and ending.timed_out:
        return Failure(
            reason=Reason.TIMED_OUT,
            message=f"The workload was still running after {request.timeout_seconds} s; its log shows where. "
            "Raise timeoutSeconds, or ask for fewer steps and a shorter benchmark."
            + (
                " Steps inside torch.compile or a CUDA graph are not seen: set script.steps to Window."
                if request.script
                else ""
            ),
        )
    if ending and ending.error:
        return _workload_failed(f"The script could not be started: {ending.error}. Correct command or workingDir.")
    if ending and ending.exit_code == 0:
        if request.script:
            seen = any(each.benchmark for each in left.recordings) or left.files(left.scratch.traces, "*.json")
            return None if seen else _recorded_failure(left, request) or _workload_failed(_NO_STEPS)
        if left.recordings and all(each.complete for each in left.recordings):
            return None
    return _recorded_failure(left, request) or _workload_failed(_sudden_end(ending, left.last_log_line()))


def _recorded_failure(left: Leavings, request: Request) -> Failure | None:
    failed = [(each.failure, each.rank) for each in left.recordings if each.failure]
    if not failed:
        return None
    failure, rank = min(failed, key=lambda pair: (is_consequence(pair[0]), pair[0].time))
    where = f"On rank {rank}: " if len(left.recordings) > 1 or request.nodes > 1 or rank else ""
    return Failure(reason=failure.reason, message=where + shorten(failure.message, 1200))


def _sudden_end(ending: Ending | None, last_line: str) -> str:
    if ending is None or ending.exit_code == -signal.SIGKILL:
        return "The workload was killed. The usual cause is a lack of memory: give it more, or use a smaller batch."
    if ending.exit_code < 0:
        return (
            f"The workload crashed ({signal.strsignal(min(-ending.exit_code, signal.NSIG - 1))}). Its log shows where."
        )
    early = "" if ending.exit_code else " before it was done"
    log = f"Its log ends: {shorten(last_line, 300)}" if last_line else "Its log is empty."
    return f"The workload exited with status {ending.exit_code}{early}. {log}"


def _workload_failed(message: str) -> Failure:
    return Failure(reason=Reason.WORKLOAD_FAILED, message=message)
