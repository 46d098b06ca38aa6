"""Two ways to trace a script's steps. A profiler sees only the thread that starts it, and must be stopped there."""

import contextlib
import threading
from pathlib import Path

import torch
from torch.profiler import profile, record_function

from ..contract import Profiler
from ..tracing import export, new_profiler, scheduled_profiler, unmark_step
from .moments import can_call_profiler, is_profiling


class CannotTrace(Exception):
    """The message completes "The script could not be traced: "."""


class Tracing:
    def __init__(self, settings: Profiler, device: torch.device, folder: Path, worker: str) -> None:
        self._settings, self._device, self._folder, self._worker = settings, device, folder, worker
        self._profiler: profile | None = None
        self._thread: threading.Thread | None = None

    def call_began(self) -> None:
        """The counted module is about to be called."""

    def step_ended(self) -> bool:
        """Whether all steps have been traced."""
        raise NotImplementedError

    def cancel(self) -> None:
        if self._profiler and self._is_own_thread() and can_call_profiler():
            self._stop()

    def _is_own_thread(self) -> bool:
        return self._thread is threading.current_thread()

    def _start(self, profiler: profile) -> None:
        if is_profiling():
            raise CannotTrace("it runs under torch.autograd.profiler or emit_nvtx, and only one profiler can run")
        profiler.start()
        self._profiler, self._thread = profiler, threading.current_thread()

    def _stop(self) -> profile:
        profiler, self._profiler = self._profiler, None
        assert profiler
        with self._on_device():
            profiler.stop()
        return profiler

    def _on_device(self) -> contextlib.AbstractContextManager[None]:
        """torch waits only for the current device before it ends a trace."""
        return torch.cuda.device(self._device) if self._device.type == "cuda" else contextlib.nullcontext()


class ThreadTracing(Tracing):
    """Follows the schedule on the first thread that ends a step."""

    def step_ended(self) -> bool:
        if self._thread and not self._thread.is_alive():
            raise CannotTrace("the thread that ran its steps ended while it was being traced")
        if (self._thread and not self._is_own_thread()) or not can_call_profiler():
            return False
        if not self._profiler:
            profiler, self._steps = scheduled_profiler(self._settings, self._device, self._folder, self._worker)
            self._start(profiler)
            return False
        with self._on_device():
            self._profiler.step()
        if self._profiler.step_num < self._steps:
            return False
        self._stop()
        return True

    def cancel(self) -> None:
        if profiler := self._profiler:
            super().cancel()
            unmark_step(self._folder, self._worker, profiler.step_num)


class CallTracing(Tracing):
    """Traces one call at a time, for threads that do not last, such as a server's thread for each request.

    torch can also trace all threads at once, but that crashes if another thread is in an operator when it stops.
    """

    _traced = 0

    def call_began(self) -> None:
        if not self._profiler and can_call_profiler():
            self._start(new_profiler(self._settings, self._device))
            self._label = record_function(f"ProfilerStep#{self._traced + 1}").__enter__()

    def step_ended(self) -> bool:
        if self._profiler and self._is_own_thread():
            self._label.__exit__(None, None, None)
            export(self._stop(), self._folder, self._worker)
            self._traced += 1
        return self._traced >= self._settings.active * self._settings.repeat
