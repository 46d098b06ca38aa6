"""Runs the recording in a child process, so that a crash or a hang still leaves a log and an explanation."""

import contextlib
import faulthandler
import fcntl
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO

from .scratch import Ending, Scratch, save

_CHILD_FLAG = "--child"
_GRACE_SECONDS = 3
_LOG_BYTES = 64 << 20
_KINETO_CHATTER = re.compile(rb"^(STAGE|USDT):\d{4}-.*\n", re.MULTILINE)


def main() -> int:
    """Usage: python3 SCRATCH/program [TERMINATION_LOG MESSAGE]"""
    program, *arguments = sys.argv
    scratch = Scratch(Path(program).resolve().parent)
    if arguments == [_CHILD_FLAG]:
        from .session import record

        # On a timeout, the log shows where the workload was.
        faulthandler.register(signal.SIGTERM, chain=True)
        faulthandler.enable()
        exit_code = record(scratch)
        sys.stdout.flush()
        # Unloading torch takes a while, and a thread that the model left running would hold the GPU.
        os._exit(exit_code)

    # Locked before it gets its name: whoever can then take the lock knows that we have ended, however we did.
    unnamed = scratch.lock.with_suffix(".part")
    with unnamed.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        unnamed.replace(scratch.lock)
        if arguments:
            Path(arguments[0]).write_text(arguments[1])
        ending = _supervise([sys.executable, "-u", "-B", program, _CHILD_FLAG], scratch)
        save(scratch.ending, ending)
    return ending.exit_code if ending.exit_code >= 0 else 128 - ending.exit_code


def _supervise(command: list[str], scratch: Scratch) -> Ending:
    ending = Ending(exit_code=0)
    child = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        # By default Kineto keeps quiet about CUPTI's errors, which are why kernels go missing.
        env={"KINETO_LOG_LEVEL": "3", **os.environ},
    )

    def kill_all() -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)

    def interrupt(*_: object) -> None:
        ending.interrupted = True
        kill_all()

    def time_out(*_: object) -> None:
        if ending.timed_out:
            kill_all()
        else:
            ending.timed_out = True
            os.kill(child.pid, signal.SIGTERM)
            signal.alarm(_GRACE_SECONDS)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, interrupt)
    signal.signal(signal.SIGALRM, time_out)
    signal.alarm(scratch.read_plan().timeout_seconds)
    copier = threading.Thread(target=_copy_output, args=(child.stdout, scratch.log, ending), daemon=True)
    copier.start()
    ending.exit_code = child.wait()
    signal.alarm(0)
    kill_all()
    copier.join(_GRACE_SECONDS)
    return ending


def _copy_output(pipe: IO[bytes], log: Path, ending: Ending) -> None:
    """Copy to our own output and to the log, which keeps its start and its latest part when it grows too long."""
    with log.open("wb", buffering=0) as file:
        while chunk := os.read(pipe.fileno(), 1 << 16):
            chunk = _KINETO_CHATTER.sub(b"", chunk)
            try:
                if file.tell() > _LOG_BYTES:
                    file.truncate(file.seek(_LOG_BYTES // 2))
                    file.write(b"\n[output left out]\n")
                file.write(chunk)
            except OSError as error:
                ending.log_error = str(error)
            with contextlib.suppress(BrokenPipeError):
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()
