"""Tells a script at its real work from one that is setting itself up.

It only listens to torch's operators. A trace would tell too, but with some releases of CUPTI an earlier trace makes
later ones of the same process lose their kernels.
"""

import re
import time

import torch
from torch.autograd import profiler_legacy

from ..tracing import covered

# Less than this is a script that is still setting itself up.
_BUSY_SHARE = 0.05
_COMPILING = re.compile(r"\(dynamo_timed\)|^PythonDispatchMode$")
_FILLING_WEIGHTS = re.compile(r"::(normal_|uniform_|copy_|fill_)$")


class Probe:
    """Listens from when it is made."""

    def __init__(self) -> None:
        self._began, self._replays, self._replay = time.perf_counter(), 0, torch.cuda.CUDAGraph.replay

        def count_replay(graph: torch.cuda.CUDAGraph) -> None:
            self._replays += 1
            self._replay(graph)

        self._listener = profiler_legacy.profile().__enter__()
        torch.cuda.CUDAGraph.replay = count_replay  # type: ignore[method-assign, assignment]

    def stop(self) -> None:
        torch.cuda.CUDAGraph.replay = self._replay  # type: ignore[method-assign]
        self._seconds = time.perf_counter() - self._began
        self._listener.__exit__(None, None, None)

    def saw_work(self) -> bool:
        events = self._listener.function_events
        if any(_COMPILING.search(event.name) for event in events):
            return False
        busy = covered([(each.time_range.start, each.time_range.end) for each in events]) / 1e6
        filling = sum(each.time_range.elapsed_us() for each in events if _FILLING_WEIGHTS.search(each.name)) / 1e6
        if torch.cuda.is_initialized():  # There the host only launches, which may take next to no time.
            return self._replays > 0 or busy > 2 * filling
        return bool(busy - filling > _BUSY_SHARE * self._seconds)
