"""Writes each step down as it ends, so that the timings outlive a process that is killed or calls os._exit."""

import math
import struct
import time
from collections import deque
from pathlib import Path
from typing import Any

import torch

from ..contract import Phase, StepRow
from ..device import peak_memory_mib

_ROW = struct.Struct(f"{len(StepRow._fields)}d")
_MEMORY_SECONDS = 0.1


class StepLog:
    """The host runs ahead of a GPU, so there steps are timed by events that the GPU passes in its own time."""

    def __init__(self, path: Path, device: torch.device) -> None:
        self._file, self._device, self._on_gpu = path.open("wb", buffering=0), device, device.type == "cuda"
        self._in_flight: deque[tuple[Any, Any, StepRow]] = deque()
        self._memory_read_at = 0.0
        self.restart_clock()

    def restart_clock(self) -> None:
        """The time since the last step was ours, and is not the next step's."""
        self._start = self._mark()

    def add(self, phase: Phase) -> None:
        start, end, now = self._start, self._mark(), time.time()
        self._start, peak = end, math.nan
        if now > self._memory_read_at + _MEMORY_SECONDS:
            self._memory_read_at, peak = now, peak_memory_mib(self._device)
        self._in_flight.append((start, end, StepRow(now, math.nan, phase, peak)))
        while self._in_flight and (not self._on_gpu or self._in_flight[0][1].query()):
            self._write(*self._in_flight.popleft())

    def flush(self) -> None:
        """Waits for the GPU."""
        while self._in_flight:
            if self._on_gpu:
                self._in_flight[0][1].synchronize()
            self._write(*self._in_flight.popleft())

    def close(self) -> None:
        with self._file:
            self.flush()

    def _mark(self) -> Any:
        if not self._on_gpu:
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record(torch.cuda.current_stream(self._device))
        return event

    def _write(self, start: Any, end: Any, row: StepRow) -> None:
        seconds = start.elapsed_time(end) / 1000 if self._on_gpu else end - start
        self._file.write(_ROW.pack(row.ended_at, seconds, *row[2:]))
