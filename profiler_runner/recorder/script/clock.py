"""Times a script's steps without making it wait."""

import itertools
import time
from typing import Any

import torch

from ..benchmark import Timings


class StepClock:
    """The host runs ahead of a GPU, so there the marks are events that the GPU passes in its own time."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._on_gpu = device, device.type == "cuda"
        self._marks: list[Any] = []

    def mark(self) -> None:
        if self._on_gpu:
            self._marks.append(torch.cuda.Event(enable_timing=True))
            self._marks[-1].record(torch.cuda.current_stream(self._device))
        else:
            self._marks.append(time.perf_counter())

    def timings(self) -> Timings | None:
        """Call once, at the end."""
        if len(self._marks) < 2:
            return None
        self.mark()  # One more, which tells how long ago the last step ended.
        if self._on_gpu:
            self._marks[-1].synchronize()
        pairs = itertools.pairwise(self._marks)
        *latencies, ago = (start.elapsed_time(end) / 1000 if self._on_gpu else end - start for start, end in pairs)
        return Timings(latencies, sum(latencies), time.time() - ago)
