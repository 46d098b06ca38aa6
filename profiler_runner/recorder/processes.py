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
from typing import NamedTuple

SHOW_STACKS = signal.SIGWINCH
"""Makes our Python processes write their stacks to the log. Other programs ignore it."""
_PR_SET_CHILD_SUBREAPER, _PR_SET_PTRACER = 36, 0x59616D61
# Python's and torch's own, which remove their owners' shared memory and then exit.
_CLEANERS = re.compile(r"multiprocessing\.resource_tracker import main|/torch_shm_manager\b")
_CLEANING_SECONDS = 2


class Usage(NamedTuple):
    seconds: float
    bytes_written: int


def adopt_orphans() -> None:
    """A process whose parent has gone, such as a daemon, then stays among our descendants."""
    _control(_PR_SET_CHILD_SUBREAPER, 1)


def allow_sampling(supervisor: int) -> None:
    """Most kernels let only an ancestor read a process, unless it names another; that one's children then may too."""
    _control(_PR_SET_PTRACER, supervisor)


def _control(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def thread_seconds(thread: int) -> float:
    return int(Path(f"/proc/self/task/{thread}/schedstat").read_text().split()[0]) / 1e9


def bytes_written(process: int | str) -> int:
    return int(Path(f"/proc/{process}/io").read_text().split()[3])


def family_usage(pid: int) -> Usage:
    """Of a process and its descendants, also those that have ended. Only on Linux."""
    ticks = written = 0
    for member in (pid, *descendants(pid)):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            ticks += sum(map(int, _status(member)[11:15]))
            written += bytes_written(member)
    return Usage(ticks / os.sysconf("SC_CLK_TCK"), written)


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
            status = _status(pid)
            # A zombie with threads left is a process whose first thread alone has ended.
            if status[0] != b"Z" or status[17] != b"1":
                parents[pid] = int(status[1])
    return parents


def _status(pid: int) -> list[bytes]:
    """The fields after its name, which can hold anything."""
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
