"""Gathers what is known of each step as it ends, and keeps the recording up to date."""

import math
import threading
import time

import torch

from ..contract import Phase, StepRow
from ..cpu_wait import CpuWaitClock
from ..device import peak_memory_mib
from ..memory import host_limit_mib, host_mib
from .compiling import CompileWatcher
from .contents import Contents
from .growth import GrowthWatcher
from .loaders import LoaderWatcher
from .progress import ProgressWatcher
from .tracker import Tracker

_MEMORY_SECONDS = 0.2
_SAVE_SECONDS = 2.0
_NOT_READ = (math.nan, math.nan, math.nan)


class Observer:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._compiles = tracker, CompileWatcher()
        self.contents, self.progress = Contents(tracker), ProgressWatcher(tracker)
        self.loaders = LoaderWatcher(tracker, self.contents)

    def restart(self) -> None:
        """With the end of the first step, which has no row."""
        recording, self._device = self._tracker.recording, self._tracker.device
        self._growth, self._memory_read_at, self._saved_at = GrowthWatcher(), 0.0, time.time()
        self._timed_from: float | None = None
        self.contents.restart()
        self.progress.restart()
        self._compiles.end_step(is_timed=False)
        recording.stepping_thread, recording.host_limit_mib = threading.get_ident(), host_limit_mib()
        recording.loader_pids = self.loaders.pids
        if self._device.type == "cuda":
            recording.gpu_limit_mib = torch.cuda.get_device_properties(self._device).total_memory / 2**20
        self.save()

    def step_ended(self, phase: Phase) -> StepRow:
        now = time.time()
        self.progress.step_ended()
        compiling = self._compiles.end_step(is_timed=phase is not Phase.WARM_UP)
        is_due = now > self._memory_read_at + _MEMORY_SECONDS and phase is not Phase.TRACED
        memory = self._read_memory(now) if is_due else _NOT_READ
        return StepRow(math.nan, now, phase, compiling, *self.contents.end_step(), *memory)

    def start_timing(self) -> None:
        self._timed_from, self._cpu_wait = time.perf_counter(), CpuWaitClock()

    def save(self) -> None:
        recording, self._saved_at = self._tracker.recording, time.time()
        recording.compiling, recording.holder = self._compiles.compiling, self._growth.holder
        if self._timed_from:
            recording.loader_starts, recording.cpu_wait = self.loaders.starts(self._timed_from), self._cpu_wait.read()
        self._tracker.save()

    def _read_memory(self, now: float) -> tuple[float, float, float]:
        on_gpu, self._memory_read_at = self._device.type == "cuda", now
        host, gpu = host_mib(), torch.cuda.memory_allocated(self._device) / 2**20 if on_gpu else math.nan
        self._growth.note_memory(host + gpu if on_gpu else host)
        if now > self._saved_at + _SAVE_SECONDS:
            self.save()
        return host, gpu, peak_memory_mib(self._device)
