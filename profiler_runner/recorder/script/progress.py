"""Tells the supervisor for how long this rank has stood still, and where."""

import contextlib
import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable

import torch
import torch.distributed as distributed

from ..codec import decode, encode
from ..contract import Collective, Place, Standstill
from ..processes import Usage, bytes_written, family_usage, thread_seconds
from ..scratch import save
from .tracker import Tracker
from .wording import places

_LONGEST_POLL_SECONDS = 2.0
# Above what threads use that only keep watch, and below the slowest real work. The first two are shares of the time.
_THREAD_SHARE = 1e-4
_FAMILY_SHARE = 0.05
_BYTES_A_SECOND = 2000


class ProgressWatcher:
    """A rank moves when a step ends, its stack changes or a collective passes; outside collectives, when it works.

    Within one, neither CPU time nor output counts: waiting for a GPU spins, and other threads go on logging.
    """

    def __init__(self, tracker: Tracker, last_step: Callable[[], tuple[int, threading.Thread]]) -> None:
        """`last_step` gives its number, and the thread that took it."""
        self._tracker, self._last_step, self._pid = tracker, last_step, 0

    @property
    def _steps(self) -> int:
        return self._last_step()[0]

    def start(self) -> None:
        """Once in each process."""
        if self._pid != os.getpid() and not self._tracker.script.run_to_end:
            self._pid = os.getpid()
            threading.Thread(target=self._watch, name="modelprofile", daemon=True).start()

    def _watch(self) -> None:
        pause = min(_LONGEST_POLL_SECONDS, self._tracker.script.hang_seconds / 10)
        while not self._tracker.is_done:
            steps = self._steps
            time.sleep(pause)
            if steps == self._steps and (self._tracker.source or _is_in_group()):
                # Without word from every rank there is no hang, so an error here is safe to pass over.
                with contextlib.suppress(Exception):
                    self._follow_standstill(steps, pause)

    def _follow_standstill(self, steps: int, pause: float) -> None:
        thread = stepper if (stepper := self._last_step()[1]).is_alive() else threading.main_thread()
        stack = _stack(thread)
        time.sleep(pause)
        if (steps, stack) != (self._steps, _stack(thread)):
            return
        since, collectives, before = time.monotonic(), _last_collectives(), _usage(thread)
        is_waiting = any(not each.is_done for each in collectives) or stack[0].file.startswith("torch/distributed/")
        rank, ranks = (distributed.get_rank(), distributed.get_world_size()) if _is_in_group() else (None, 1)
        standstill = Standstill(os.getpid(), rank, ranks, steps, 0, stack, collectives)
        try:
            while True:
                time.sleep(pause)
                standstill.seconds = time.monotonic() - since
                if (steps, stack, collectives) != (self._steps, _stack(thread), _last_collectives()):
                    return
                if not is_waiting and _has_worked(before, _usage(thread), self._tracker.script.hang_seconds):
                    return
                self._tell(standstill)
        finally:
            standstill.seconds = 0
            self._tell(standstill)

    def _tell(self, standstill: Standstill) -> None:
        folder = self._tracker.scratch.standstills
        folder.mkdir(exist_ok=True)
        if self._tracker.plan.nodes > 1 and standstill.rank is not None:
            # The process group's store is all that the nodes' ranks share.
            store = distributed.distributed_c10d._get_default_store()
            keys = [f"modelprofile/standstill/{rank}" for rank in range(standstill.ranks)]
            store.set(keys[standstill.rank], encode(standstill))
            is_first_here = os.environ.get("LOCAL_RANK", "0") == "0"
            if is_first_here and standstill.seconds >= self._tracker.script.hang_seconds and store.check(keys):
                for rank, text in enumerate(store.multi_get(keys)):
                    save(folder / f"rank{rank}.json", decode(Standstill, text))
        save(folder / f"{standstill.pid}.json", standstill)


def _is_in_group() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def _stack(thread: threading.Thread) -> list[Place]:
    return list(places(traceback.walk_stack(sys._current_frames()[thread.ident or 0])))


def _usage(thread: threading.Thread) -> tuple[float, Usage]:
    """Of that thread, and of the process and its children without this watch itself."""
    family, written = family_usage(os.getpid()), bytes_written("thread-self")
    others = Usage(family.seconds - time.thread_time(), family.bytes_written - written)
    return thread_seconds(thread.native_id or 0), others


def _has_worked(before: tuple[float, Usage], now: tuple[float, Usage], seconds: float) -> bool:
    """More than an idle process would in that many seconds."""
    return (
        now[0] - before[0] > _THREAD_SHARE * seconds
        or now[1].seconds - before[1].seconds > _FAMILY_SHARE * seconds
        or now[1].bytes_written - before[1].bytes_written > _BYTES_A_SECOND * seconds
    )


def _last_collectives() -> list[Collective]:
    """From torch's flight recorder: of each group, the first that is not done, or else the last."""
    last: dict[str, Collective] = {}
    for name in ("_dump_fr_trace", "_dump_nccl_trace") if _is_in_group() else ():
        dump = getattr(torch._C._distributed_c10d, name, None)
        for entry in pickle.loads(dump(True, False, False)).get("entries", ()) if dump else ():
            group, operation = str(entry["process_group"][0]), entry["profiling_name"].rpartition(":")[2]
            if group not in last or last[group].is_done:
                # On gloo the state stays "scheduled", so only `retired` tells.
                last[group] = Collective(group, operation, entry["collective_seq_id"], entry["retired"])
    return list(last.values())
