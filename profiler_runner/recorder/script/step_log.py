"""Writes each step down as it ends, so that the timings outlive a process that is killed or calls os._exit."""

import mmap
import struct
import time
from collections import deque
from pathlib import Path
from typing import Any

import torch

from ..contract import MOST_STEPS, StepRow

Row = tuple[float, ...]
"""A StepRow after its `seconds`. A plain tuple is quicker to make."""
_ROW = struct.Struct(f"{len(StepRow._fields)}d")
# A chunk has to be a whole number of pages.
_CHUNK_ROWS = mmap.ALLOCATIONGRANULARITY // 8


class StepLog:
    """The file is mapped, since a system call would cost more than all else in a step. Rows to come are zeros."""

    def __init__(self, path: Path) -> None:
        self._file, self._rows = path.open("w+b"), 0
        self.restart_clock()

    def restart_clock(self) -> None:
        """The time since the last step was ours, and is not the next step's."""
        self._start = time.perf_counter()

    def add(self, row: Row) -> None:
        start, self._start = self._start, time.perf_counter()
        self._write(self._start - start, row)

    def flush(self) -> None:
        """Wait until all steps are written."""

    def close(self) -> None:
        with self._file:
            self.flush()

    def _write(self, seconds: float, row: Row) -> None:
        if self._rows == MOST_STEPS:
            return
        if not (position := self._rows % _CHUNK_ROWS):
            # Written out, so that a full disk is an error here and not a signal later.
            self._file.write(bytes(_CHUNK_ROWS * _ROW.size))
            self._file.flush()
            self._chunk = mmap.mmap(self._file.fileno(), _CHUNK_ROWS * _ROW.size, offset=self._rows * _ROW.size)
        _ROW.pack_into(self._chunk, position * _ROW.size, seconds, *row)
        self._rows += 1


class GpuStepLog(StepLog):
    """The host runs ahead of a GPU, so there steps are timed by events that the GPU passes in its own time."""

    def __init__(self, path: Path, device: torch.device) -> None:
        self._device = device
        self._in_flight: deque[tuple[Any, Any, Row]] = deque()
        super().__init__(path)

    def restart_clock(self) -> None:
        self._event = torch.cuda.Event(enable_timing=True)
        self._event.record(torch.cuda.current_stream(self._device))

    def add(self, row: Row) -> None:
        start = self._event
        self.restart_clock()
        self._in_flight.append((start, self._event, row))
        while self._in_flight and self._in_flight[0][1].query():
            self._write_oldest()

    def flush(self) -> None:
        while self._in_flight:
            self._in_flight[0][1].synchronize()
            self._write_oldest()

    def _write_oldest(self) -> None:
        start, end, row = self._in_flight.popleft()
        self._write(start.elapsed_time(end) / 1000, row)
