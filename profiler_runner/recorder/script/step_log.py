"""Writes each step down as it ends, so that the timings outlive a process that is killed or calls os._exit."""

import struct
import time
from collections import deque
from pathlib import Path
from typing import Any

import torch

from ..contract import MOST_STEPS, StepRow

_ROW = struct.Struct(f"{len(StepRow._fields)}d")


class StepLog:
    """The host runs ahead of a GPU, so there steps are timed by events that the GPU passes in its own time."""

    def __init__(self, path: Path, device: torch.device) -> None:
        self._file, self._device, self._on_gpu = path.open("wb", buffering=0), device, device.type == "cuda"
        self._in_flight: deque[tuple[Any, Any, StepRow]] = deque()
        self._room = MOST_STEPS
        self.restart_clock()

    def restart_clock(self) -> None:
        """The time since the last step was ours, and is not the next step's."""
        self._start = self._mark()

    def add(self, row: StepRow) -> None:
        """Its `seconds` are filled in here."""
        if not self._room:
            return
        start, self._start, self._room = self._start, self._mark(), self._room - 1
        self._in_flight.append((start, self._start, row))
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
        self._file.write(_ROW.pack(seconds, *row[1:]))
