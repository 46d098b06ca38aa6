"""Analyses in a process of its own, so that running out of memory or time there does not cost the benchmark."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import IO

_CGROUP = Path("/sys/fs/cgroup")
_POLL_SECONDS = 0.01
_MOST_OF_MEMORY = 0.9


class OutOfMemory(Exception):
    pass


class OutOfTime(Exception):
    pass


def run_apart[Result](work: Callable[[], Result], seconds: float, cgroup: Path = _CGROUP) -> Result:
    """What `work` returns or raises."""
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryFile() as answer:
        child = multiprocessing.get_context("fork").Process(target=_answer, args=(work, answer))
        child.start()
        try:
            while child.is_alive():
                if _is_nearly_full(cgroup):
                    raise OutOfMemory
                if time.monotonic() > deadline:
                    raise OutOfTime
                child.join(_POLL_SECONDS)
        finally:
            assert child.pid
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.kill()
            child.join()
        if child.exitcode == -signal.SIGKILL:
            raise OutOfMemory
        if child.exitcode:
            raise RuntimeError(f"the analysis ended with status {child.exitcode}")
        answer.seek(0)
        outcome: Result | Exception = pickle.load(answer)
    if isinstance(outcome, MemoryError | BrokenExecutor):
        raise OutOfMemory
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _answer(work: Callable[[], object], answer: IO[bytes]) -> None:
    os.setsid()  # Its own workers can then be ended with it.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        outcome = work()
    except Exception as error:
        error.add_note(traceback.format_exc())
        outcome = error
    pickle.dump(outcome, answer)
    answer.flush()


def _is_nearly_full(cgroup: Path) -> bool:
    """With cgroup v2 the kernel would kill the whole container, so we have to be first. With v1 it picks the child."""
    try:
        limit, usage = ((cgroup / name).read_text().split() for name in ("memory.max", "memory.stat"))
    except OSError:
        return False
    return limit != ["max"] and int(usage[usage.index("anon") + 1]) > _MOST_OF_MEMORY * int(limit[0])
