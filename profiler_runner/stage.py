"""Runs prepare or publish as a container."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from modelprofile.api.run import REQUEST_VARIABLE, TERMINATION_LOG, Request, RunError, Verdict
from modelprofile.api.status import Reason

_TERMINATED = 128 + signal.SIGTERM


def run_as_container(
    stage: Callable[[Request], Verdict | None], *, when_stopped: Callable[[Request], None], is_last: bool = True
) -> NoReturn:
    """Before the last stage any verdict ends the pod, which only a failing exit does."""
    # Process 1 ignores signals that it has no handler for, which would hold the GPU through the grace period.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    request = Request.model_validate_json(os.environ[REQUEST_VARIABLE])
    request.node = int(os.environ.get("JOB_COMPLETION_INDEX", 0))
    try:
        verdict = stage(request)
    except RunError as error:
        verdict = error.verdict
    except SystemExit:
        when_stopped(request)
        raise
    if verdict:
        print(f"{verdict.reason}: {verdict.message}")
        Path(TERMINATION_LOG).write_text(verdict.to_termination_message(), encoding="utf-8")
    sys.exit(0 if verdict is None or (is_last and verdict.reason is Reason.COMPLETED) else 1)
