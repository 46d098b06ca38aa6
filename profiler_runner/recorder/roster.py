"""The workload's Python processes. Each locks a file named by its PID, so a PID that was reused is never mistaken."""

import fcntl
import os

from .scratch import Scratch


def enrol(scratch: Scratch) -> None:
    # A POSIX lock is not inherited by a forked child, and lasts as long as this descriptor, which is never closed.
    descriptor = os.open(scratch.pythons / str(os.getpid()), os.O_CREAT | os.O_WRONLY, 0o644)
    fcntl.lockf(descriptor, fcntl.LOCK_EX)


def running_pythons(scratch: Scratch) -> list[int]:
    running = []
    for path in scratch.pythons.iterdir():
        with path.open("rb") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError:
                running.append(int(path.name))
    return running
