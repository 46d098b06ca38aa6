"""Gathers what is known of each step as it ends, and keeps the recording up to date."""

import math
import threading
import time
from collections import deque

import torch

from ..contract import Phase
from ..cpu_wait import CpuWaitClock
from ..device import peak_memory_mib
from ..memory import heap_mib, host_limit_mib, host_mib
from .compiling import CompileWatcher
from .contents import Contents
from .growth import GrowthWatcher
from .loaders import LoaderWatcher
from .progress import ProgressWatcher
from .step_log import Row
from .tracker import Tracker

_MEMORY_SECONDS = 0.25
_MEMORY_SHARE = 0.001
_SAVE_SECONDS = 5.0
_RECENT_THREADS = 64
_NOT_READ = (math.nan, math.nan, math.nan, math.nan)


class Observer:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._compiles = tracker, CompileWatcher()
        self._steps, self._thread = 0, threading.main_thread()
        self.contents, self.progress = Contents(tracker), ProgressWatcher(tracker, lambda: (self._steps, self._thread))
        self.loaders = LoaderWatcher(tracker, self.contents)

    def restart(self) -> None:
        """With the end of the first step, which has no row."""
        recording, self._device = self._tracker.recording, self._tracker.device
        self._growth, self._memory_due_at, self._saved_at = GrowthWatcher(), 0.0, time.time()
        self._began = self._saved_at
        self._timed_from: float | None = None
        self.contents.restart()
        self._steps, self._thread, self._main_thread = 1, threading.current_thread(), threading.main_thread()
        self._recent_threads = deque([self._thread], maxlen=_RECENT_THREADS)
        self.progress.start()
        self._compiles.end_step(is_timed=False)
        recording.stepping_thread, recording.host_limit_mib = threading.get_ident(), host_limit_mib()
        recording.loader_pids = self.loaders.pids
        if self._device.type == "cuda":
            recording.gpu_limit_mib = torch.cuda.get_device_properties(self._device).total_memory / 2**20
        self.save()

    def step_ended(self, phase: Phase) -> Row:
        """It runs in every step, with cold caches, so each call in it costs a microsecond or two."""
        now, self._steps = time.time(), self._steps + 1
        if self._thread.ident != threading.get_ident() or self._thread is not self._main_thread:
            self._thread = threading.current_thread()
            self._recent_threads.append(self._thread)
        compiling = self._compiles.end_step(phase is not Phase.WARM_UP)
        memory = self._read_memory(now) if now > self._memory_due_at and phase is not Phase.TRACED else _NOT_READ
        return now, phase, compiling, *self.contents.end_step(now), *memory

    def threads_last(self) -> bool:
        """Rather than ending after a request or a few."""
        return self._thread is self._main_thread or all(each.is_alive() for each in self._recent_threads)

    def start_timing(self) -> None:
        self._timed_from, self._cpu_wait = time.perf_counter(), CpuWaitClock()

    def save(self) -> None:
        recording, self._saved_at = self._tracker.recording, time.time()
        recording.compiling, recording.holder = self._compiles.compiling, self._growth.holder
        if self._timed_from:
            recording.loader_starts, recording.cpu_wait = self.loaders.starts(self._timed_from), self._cpu_wait.read()
        self._tracker.save()

    def _read_memory(self, now: float) -> tuple[float, float, float, float]:
        on_gpu, began = self._device.type == "cuda", time.thread_time()
        host, heap, peak = host_mib(), heap_mib(), peak_memory_mib(self._device)
        gpu = torch.cuda.memory_allocated(self._device) / 2**20 if on_gpu else math.nan
        # Reading a heap of many pieces takes longer.
        self._memory_due_at = now + max(_MEMORY_SECONDS, (time.thread_time() - began) / _MEMORY_SHARE)
        self._growth.note_memory((host if math.isnan(heap) else heap) + (gpu if on_gpu else 0))
        if now > self._saved_at + min(_SAVE_SECONDS, self._saved_at - self._began):  # Often at first.
            self.save()
        return host, heap, gpu, peak
