"""Starts a process for each trial, by forking from one that has imported torch and done nothing else."""

import importlib
import logging
import os
import signal
import socket
import sys
import traceback
import warnings
from typing import TextIO

from ..codec import decode, encode
from ..contract import Failure, Reason
from ..failure import explain
from ..scratch import Scratch
from .messages import Answer, Request, Started


def start_trials(scratch: Scratch) -> int:
    """Each message names the libraries to import first, and brings the socket of one trial."""
    control = socket.socket(fileno=sys.stdin.fileno())
    while (message := socket.recv_fds(control, 4096, 1))[1]:
        for library in message[0].decode().split():
            importlib.import_module(library)
        with socket.socket(fileno=message[1][0]) as connection, connection.makefile("rw") as channel:
            if not os.fork():
                try:
                    os.dup2(os.open(os.devnull, os.O_RDONLY), control.fileno())
                    _watch_trial(scratch, channel)
                finally:
                    os._exit(0)
    return 0


def _watch_trial(scratch: Scratch, channel: TextIO) -> None:
    """Only a parent learns how a process died."""
    os.setsid()
    _send(Started(os.getpid()), channel)
    if not (trial := os.fork()):
        return _serve(scratch, channel)
    code = os.waitstatus_to_exitcode(os.waitpid(trial, 0)[1])
    how = f"status {code}" if code >= 0 else signal.strsignal(-code)
    message = "Was killed, usually for lack of memory." if code == -signal.SIGKILL else f"Crashed ({how})."
    return _send(Failure(Reason.WORKLOAD_FAILED, message), channel)


def _serve(scratch: Scratch, channel: TextIO) -> None:
    from .trial import Trial

    # Exporters and compilers have much to say that nobody can act on.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    trial = None
    for line in channel:
        try:
            trial = trial or Trial(scratch)
            answer = trial.answer(decode(Request, line))
        except Exception as error:
            print("".join(traceback.format_exception_only(error))[:2000], end="")
            # An exporter wraps the cause in a page of advice.
            cause = error.__cause__ if isinstance(error.__cause__, Exception) and len(str(error)) > 300 else error
            failure = explain(cause, Reason.WORKLOAD_FAILED, "Failed", "")
            is_full = failure.reason in (Reason.GPU_OUT_OF_MEMORY, Reason.OOM_KILLED)
            answer = Failure(
                failure.reason, "Ran out of memory beside the original." if is_full else str(failure).strip()[:300]
            )
        _send(answer, channel)


def _send(answer: Answer, channel: TextIO) -> None:
    print(encode(answer), file=channel, flush=True)
