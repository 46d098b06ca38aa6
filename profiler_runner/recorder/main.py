"""The recorder's entry point: `python3 SCRATCH/program [TERMINATION_LOG MESSAGE]`, or one of its own children."""

import faulthandler
import fcntl
import os
import sys
import warnings
from pathlib import Path

from .processes import SHOW_STACKS
from .scratch import Scratch, save


def main() -> int:
    arguments, scratch = sys.argv[1:], Scratch()
    if arguments in (["model"], ["trials"], ["peaks"]):
        faulthandler.register(SHOW_STACKS)
        faulthandler.enable()
        warnings.filterwarnings("ignore", message=r".*(Failed to initialize NumPy|torch\.jit\.\w+. is deprecated)")
        if arguments == ["model"]:
            from .model.session import record as work
        elif arguments == ["peaks"]:
            from .peaks import record_peaks as work
        else:
            from .tuning.serving import start_trials as work
        exit_code = work(scratch)
        sys.stdout.flush()
        # Unloading torch takes a while, and a thread that the model left running would hold the GPU.
        os._exit(exit_code)

    if arguments == ["collector"]:
        from .target.collector import collect

        return collect(scratch)

    from .supervisor import Supervisor

    # Locked before it gets its name: whoever can then take the lock knows that we have ended, however we did.
    unnamed = scratch.lock.with_suffix(".part")
    with unnamed.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        unnamed.replace(scratch.lock)
        if arguments:
            Path(arguments[0]).write_text(arguments[1])
        exit = Supervisor(scratch).run()
        save(scratch.exit, exit)
    return exit.code if exit.code >= 0 else 128 - exit.code
