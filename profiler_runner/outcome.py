"""Judges how the recording ended, from what the recorder left in scratch."""

import signal
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from modelprofile.api.base import Record
from modelprofile.api.report import BenchmarkResult, Environment, Failure
from modelprofile.api.run import shorten
from modelprofile.api.status import Reason

from .recorder.scratch import Ending, Scratch

Content = TypeVar("Content")


class Outcome(Record):
    environment: Environment | None = None
    benchmark: BenchmarkResult | None = None
    failure: Failure | None = None
    complete: bool = False


def is_own_file(scratch: Scratch, path: Path) -> bool:
    """The workload can write to scratch, and a link there could lead to this container's secrets."""
    return path.is_file() and path.resolve() == scratch.root.resolve() / path.relative_to(scratch.root)


def read_ending(scratch: Scratch) -> Ending | None:
    return _read(scratch, scratch.ending, Ending)


def read_outcome(scratch: Scratch, timeout_seconds: int) -> Outcome:
    outcome, ending = _read(scratch, scratch.recording, Outcome) or Outcome(), read_ending(scratch)
    if ending and ending.log_error:
        outcome.failure = Failure(
            reason=Reason.PUBLISH_FAILED,
            message=f"The workload's output could not be kept: {ending.log_error}. Make room on the node's disk.",
        )
    elif outcome.failure:
        outcome.failure.message = shorten(outcome.failure.message, 1200)
    elif not outcome.complete:
        outcome.failure = _explain_sudden_end(ending, timeout_seconds)
    return outcome


def _explain_sudden_end(ending: Ending | None, timeout_seconds: int) -> Failure:
    if ending and ending.timed_out:
        return Failure(
            reason=Reason.TIMED_OUT,
            message=f"The workload was still running after {timeout_seconds} s; its log shows where. "
            "Raise timeoutSeconds, or ask for fewer steps and a shorter benchmark.",
        )
    if ending is None or ending.exit_code == -signal.SIGKILL:
        how, remedy = "was killed", "The usual cause is a lack of memory: give it more, or use a smaller batch."
    elif ending.exit_code < 0:
        how, remedy = f"crashed ({signal.strsignal(-ending.exit_code)})", "Its log shows where."
    else:
        how, remedy = f"exited with status {ending.exit_code} before it was done", "Its log may say why."
    return Failure(reason=Reason.WORKLOAD_FAILED, message=f"The workload {how}. {remedy}")


def _read(scratch: Scratch, path: Path, kind: type[Content]) -> Content | None:
    try:
        return TypeAdapter(kind).validate_json(path.read_bytes()) if is_own_file(scratch, path) else None
    except ValidationError:
        return None
