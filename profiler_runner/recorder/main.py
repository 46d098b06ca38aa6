"""The recorder's entry point: `python3 SCRATCH/program [TERMINATION_LOG MESSAGE]`, or one of its own children."""

import faulthandler
import fcntl
import os
import signal
import sys
import warnings
from pathlib import Path

from .roster import enrol
from .scratch import Scratch, save


def main() -> int:
    arguments, scratch = sys.argv[1:], Scratch()
    if arguments in (["model"], ["trial"]):
        enrol(scratch)
        # On a timeout, the log shows where the workload was.
        faulthandler.register(signal.SIGTERM, chain=True)
        faulthandler.enable()
        warnings.filterwarnings("ignore", message=r".*(Failed to initialize NumPy|torch\.jit\.\w+. is deprecated)")
        if arguments == ["model"]:
            from .model.session import record as work
        else:
            from .tuning.trial import serve as work
        exit_code = work(scratch)
        sys.stdout.flush()
        # Unloading torch takes a while, and a thread that the model left running would hold the GPU.
        os._exit(exit_code)

    from .supervisor import Supervisor

    # Locked before it gets its name: whoever can then take the lock knows that we have ended, however we did.
    unnamed = scratch.lock.with_suffix(".part")
    with unnamed.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        unnamed.replace(scratch.lock)
        if arguments:
            Path(arguments[0]).write_text(arguments[1])
        ending = Supervisor(scratch).run()
        save(scratch.ending, ending)
    return ending.exit_code if ending.exit_code >= 0 else 128 - ending.exit_code
