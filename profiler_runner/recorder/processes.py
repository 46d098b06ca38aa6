"""Finds the workload's processes, and ends them so that none of their code runs."""

import contextlib
import ctypes
import os
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

SHOW_STACKS = signal.SIGWINCH
"""Makes our Python processes write their stacks to the log. Other programs ignore it."""
_PR_SET_CHILD_SUBREAPER = 36
# Python's and torch's own, which remove their owners' shared memory and then exit.
_CLEANERS = re.compile(r"multiprocessing\.resource_tracker import main|/torch_shm_manager\b")
_CLEANING_SECONDS = 2


def adopt_orphans() -> None:
    """A process whose parent has gone, such as a daemon, then stays among our descendants."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def descendants(root: int) -> list[int]:
    """The living ones, each after its parent."""
    children = defaultdict(list)
    for pid, parent in _parents().items():
        children[parent].append(pid)
    found = children[root]
    for pid in found:
        found += children[pid]
    return found


def is_running(pid: int) -> bool:
    return pid in _parents([pid])


def send(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def kill_descendants() -> None:
    """All are frozen before any is killed, so that no parent or peer can react to the end of another."""
    frozen: dict[int, None] = {}
    while new := [pid for pid in descendants(os.getpid()) if pid not in frozen and not _is_cleaner(pid)]:
        send(new, signal.SIGSTOP)
        frozen |= dict.fromkeys(new)
    # Children first: when a parent dies, the kernel wakes its stopped children with SIGHUP.
    send(reversed(frozen), signal.SIGKILL)
    deadline = time.monotonic() + _CLEANING_SECONDS
    while (left := descendants(os.getpid())) and time.monotonic() < deadline:
        time.sleep(0.01)
    send(left, signal.SIGKILL)


def _is_cleaner(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return bool(_CLEANERS.search(Path(f"/proc/{pid}/cmdline").read_text(errors="replace")))
    return False


def _parents(among: list[int] | None = None) -> dict[int, int]:
    """Of each living process."""
    if sys.platform != "linux":
        with subprocess.Popen(["/bin/ps", "-axo", "pid=,state=,ppid="], stdout=subprocess.PIPE, text=True) as listing:
            rows = [row for row in map(str.split, listing.communicate()[0].splitlines()) if row[0] != str(listing.pid)]
        return {int(pid): int(parent) for pid, state, parent in rows if not state.startswith("Z")}
    parents = {}
    for pid in among or [int(entry.name) for entry in os.scandir("/proc") if entry.name.isdigit()]:
        with contextlib.suppress(OSError, IndexError):
            status = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            # A zombie with threads left is a process whose first thread alone has ended.
            if status[0] != b"Z" or status[17] != b"1":
                parents[pid] = int(status[1])
    return parents
