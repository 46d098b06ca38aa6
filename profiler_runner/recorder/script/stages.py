"""Takes a script's steps through warm-up, timing and tracing."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import torch

from ..agreement import among_ranks
from ..benchmark import extent, rounds
from ..contract import Phase, StepSource
from .loaders import LoaderWatcher
from .moments import is_capturing_graph
from .step_log import StepLog
from .step_tracing import CallTracing, CannotTrace, ThreadTracing, Tracing
from .tracker import Tracker

_WARMUP_STEPS = 2
_RECENT_THREADS = 64


class Stages:
    def __init__(self, tracker: Tracker, loaders: LoaderWatcher) -> None:
        self._tracker, self._loaders = tracker, loaders
        self._run: _Run | None = None
        self._inherited: list[_Run | None] = []
        self._lock, self._is_last_step = threading.RLock(), False
        os.register_at_fork(after_in_child=self._after_fork)

    @property
    def is_tracing(self) -> bool:
        return self._tracker.source == "OwnProfiler" or bool(self._run and self._run.tracing)

    def count(
        self, source: StepSource, counted: str, weights: Iterable[torch.Tensor], patience: Callable[[], float] = float
    ) -> None:
        """Start afresh with another kind of step, and time it for at least `patience()` seconds."""
        with self._lock:
            if not self._tracker.accepts(source):
                self.step_ended()
                return
            self._tracker.begin(source, counted, weights)
            self._run = _Run(self._tracker, self._loaders, patience)
            self._tracker.on_cancel(self._cancel)
            if self._tracker.recording.rank == 0:
                print(f"modelprofile: timing the steps of {counted}")

    def call_began(self) -> None:
        with self._lock:
            if self._run and self._run.tracing:
                self._advance(self._run.tracing.call_began)

    def step_ended(self) -> None:
        with self._lock:
            if self._is_last_step:
                self._finish()
            elif self._run and not is_capturing_graph():
                self._advance(self._run.step_ended)

    def finish_at_next_step(self) -> None:
        """By then the script has saved what its own profiler recorded."""
        self._is_last_step = True

    def make_way(self) -> None:
        """For an older kind of profiler that the script is about to start, which would fail beside ours."""
        with self._lock:
            if self._run and self._run.tracing:
                self._finish("The script could not be traced: it started a profiler, and only one profiler can run.")

    def _advance(self, action: Callable[[], bool | None]) -> None:
        try:
            if action():
                self._finish()
        except CannotTrace as error:
            self._finish(f"The script could not be traced: {error}.")

    def _finish(self, note: str | None = None) -> None:
        self._tracker.cancel()
        self._tracker.finish(note)

    def _cancel(self) -> None:
        run, self._run = self._run, None
        if run:
            run.close()

    def _after_fork(self) -> None:
        """The parent's run is kept alive, since tearing its profiler down here could crash."""
        self._inherited.append(self._run)
        self._run, self._lock, self._is_last_step = None, threading.RLock(), False


class _Run:
    """The stages for one kind of step."""

    def __init__(self, tracker: Tracker, loaders: LoaderWatcher, patience: Callable[[], float]) -> None:
        self._tracker, self._loaders, self._patience = tracker, loaders, patience
        self._log = StepLog(tracker.scratch.step_log(tracker.recording.worker), tracker.device)
        self._threads: deque[threading.Thread] = deque(maxlen=_RECENT_THREADS)
        self.tracing: Tracing | None = None
        self._phases = self._follow()
        self._phase: Phase | None = next(self._phases)

    def step_ended(self) -> bool:
        """Whether the last stage is over."""
        assert self._phase is not None
        self._log.add(self._phase)
        self._threads.append(threading.current_thread())
        self._phase = next(self._phases, None)
        return self._phase is None

    def close(self) -> None:
        if self.tracing:
            self.tracing.cancel()
        self._save_loader_starts()
        self._log.close()

    def _follow(self) -> Iterator[Phase]:
        """Yields the phase of each step, and is resumed when that step has ended."""
        self._timed_from = self._timed_to = float("inf")
        for _ in range(_WARMUP_STEPS):
            yield Phase.WARM_UP
        tracker, self._timed_from = self._tracker, time.perf_counter()
        calls, seconds = extent(tracker.plan.benchmark)
        for count in rounds(calls, max(seconds, self._patience()), among_ranks(str(tracker.source))):
            for _ in range(count):
                yield Phase.TIMED
        self._timed_to = time.perf_counter()
        self._log.flush()
        self._save_loader_starts()
        self.tracing = self._choose_tracing()
        while not self.tracing.step_ended():
            yield Phase.TRACED
        self.tracing = None

    def _choose_tracing(self) -> Tracing:
        tracker = self._tracker
        threads_last = self._threads[-1] is threading.main_thread() or all(each.is_alive() for each in self._threads)
        if not threads_last and tracker.source == "Optimizer":
            raise CannotTrace("each of its steps runs on a new thread, and a profiler sees only one")
        kind = ThreadTracing if threads_last else CallTracing
        return kind(tracker.plan.profiler, tracker.device, tracker.scratch.traces, tracker.recording.worker)

    def _save_loader_starts(self) -> None:
        self._tracker.recording.loader_starts = self._loaders.starts(self._timed_from, self._timed_to)
        self._tracker.save()
