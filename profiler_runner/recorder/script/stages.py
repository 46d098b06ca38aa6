"""Takes a script's steps through warm-up, timing and tracing, and watches those that follow."""

import itertools
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import torch

from ..agreement import among_ranks
from ..benchmark import extent, rounds, watching_seconds
from ..contract import Phase, StepSource
from ..log import PROGRESS
from ..memory import ResidentTensors
from .moments import is_capturing_graph
from .observer import Observer
from .step_log import GpuStepLog, StepLog
from .step_tracing import CallTracing, CannotTrace, ThreadTracing, Tracing
from .tracker import Tracker

_WARMUP_STEPS = 2


class Stages:
    def __init__(self, tracker: Tracker, observer: Observer) -> None:
        self._tracker, self._observer = tracker, observer
        self._run: _Run | None = None
        self._starts: Counter[StepSource] = Counter()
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
            self._starts[source] += 1
            self._run = _Run(self._tracker, self._observer, f"{source}/{self._starts[source]}", patience)
            self._tracker.on_cancel(self._cancel)
            if self._tracker.recording.rank == 0:
                print(f"{PROGRESS}Watching the steps of {counted}", file=sys.stderr)

    def call_began(self) -> None:
        with self._lock:
            if self._run and self._run.tracing:
                try:
                    self._run.tracing.call_began()
                except CannotTrace as error:
                    self._run.give_up_tracing(error)

    def step_ended(self) -> None:
        with self._lock:
            if self._is_last_step or (self._run and self._run.step_ended()):
                self._tracker.cancel()
                self._tracker.finish()

    def finish_at_next_step(self) -> None:
        """By then the script has saved what its own profiler recorded."""
        self._is_last_step = True

    def make_way(self) -> None:
        """For an older kind of profiler that the script is about to start, which would fail beside ours."""
        with self._lock:
            if self._run and self._run.tracing:
                self._run.give_up_tracing("it started a profiler, and only one profiler can run")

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

    def __init__(self, tracker: Tracker, observer: Observer, topic: str, patience: Callable[[], float]) -> None:
        """Ranks with the same `topic` agree on how many steps to take."""
        self._tracker, self._observer, self._topic, self._patience = tracker, observer, topic, patience
        observer.restart()
        path, self._on_gpu = tracker.scratch.step_log(tracker.recording.worker), tracker.device.type == "cuda"
        self._log = GpuStepLog(path, tracker.device) if self._on_gpu else StepLog(path)
        self.tracing: Tracing | None = None
        self._phases = self._follow()
        self._phase: Phase | None = next(self._phases)

    def step_ended(self) -> bool:
        """Whether the last stage is over."""
        assert self._phase is not None
        if self._on_gpu and is_capturing_graph():
            return False
        self._log.add(self._observer.step_ended(self._phase))
        self._phase = next(self._phases, None)
        return self._phase is None

    def give_up_tracing(self, cause: object) -> None:
        if tracing := self.tracing:
            self.tracing = None
            tracing.cancel()
        self._tracker.recording.notes.append(f"The script could not be traced: {cause}.")

    def close(self) -> None:
        if self.tracing:
            self.tracing.cancel()
        self._observer.save()
        self._log.close()

    def _follow(self) -> Iterator[Phase]:
        """Yields the phase of each step, and is resumed when that step has ended."""
        yield from itertools.repeat(Phase.WARM_UP, _WARMUP_STEPS)
        tracker, began = self._tracker, time.monotonic()
        agree, (calls, seconds) = among_ranks(self._topic), extent(tracker.plan)
        self._observer.start_timing()
        for count in rounds(calls, max(seconds, self._patience()), agree):
            yield from itertools.repeat(Phase.TIMED, count)
        # The trace comes early, so that a short script has one too.
        rest = watching_seconds(tracker.plan) - (time.monotonic() - began)
        yield from self._trace()
        if tracker.script.run_to_end:
            yield from itertools.repeat(Phase.AFTER_TRACING)
        if agree(int(rest > 0)):
            for count in rounds(1, rest, agree):
                yield from itertools.repeat(Phase.AFTER_TRACING, count)

    def _trace(self) -> Iterator[Phase]:
        self._log.flush()
        resident = ResidentTensors(self._tracker.device)
        try:
            self.tracing = self._choose_tracing()
            while self.tracing and not self.tracing.step_ended():
                self._log.restart_clock()
                yield Phase.TRACED
        except CannotTrace as error:
            self.give_up_tracing(error)
        recording, self.tracing = self._tracker.recording, None
        recording.resident_memory, recording.is_traced = resident.read(), True
        self._observer.save()
        self._log.restart_clock()

    def _choose_tracing(self) -> Tracing:
        tracker, threads_last = self._tracker, self._observer.threads_last()
        if not threads_last and tracker.source == "Optimizer":
            raise CannotTrace("each of its steps runs on a new thread, and a profiler sees only one")
        kind = ThreadTracing if threads_last else CallTracing
        return kind(tracker.plan.profiler, tracker.device, tracker.scratch.traces, tracker.recording.worker)
