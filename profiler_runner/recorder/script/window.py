"""Traces a stretch of time in a script that has neither an optimizer nor a module to count steps by."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

import torch

from ..benchmark import watching_seconds
from ..tracing import export, new_profiler
from .moments import callers, can_call_profiler, is_profiling
from .probe import Probe
from .tracker import Tracker

_FIRST_WAIT_SECONDS = 3.0
_LONGEST_WAIT_SECONDS = 8.0
_PROBE_SECONDS = 0.25
_WINDOW_SECONDS = 1.0
_RETRY_SECONDS = 0.05
_PATIENCE_FOR_GPU = 300
# The profiler sees only the thread that starts it, and a signal is the one way onto the main thread.
_SIGNAL = signal.SIGURG


class WindowWatcher:
    def __init__(self, tracker: Tracker, will_have_steps: Callable[[], bool]) -> None:
        self._tracker, self._will_have_steps = tracker, will_have_steps
        self._pauses = self._follow()
        self._pause: float | None = _FIRST_WAIT_SECONDS
        self._handled = threading.Event()

    def install(self) -> None:
        advance = self._tracker.guarded(self._advance)

        def handle(*_: object) -> None:
            advance()
            self._handled.set()

        def keep_signalling() -> None:
            while self._pause is not None and not self._tracker.is_done:
                time.sleep(self._pause)
                if signal.getsignal(_SIGNAL) is not handle:
                    return
                self._handled.clear()
                signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)
                self._handled.wait()

        signal.signal(_SIGNAL, handle)
        threading.Thread(target=keep_signalling, name="modelprofile", daemon=True).start()

    def _advance(self) -> None:
        # With stacks recorded, torch reads freed memory when a profiler starts or stops within an import.
        is_good_moment = can_call_profiler() and "importlib._bootstrap" not in callers()
        self._pause = next(self._pauses, None) if is_good_moment else _RETRY_SECONDS

    def _follow(self) -> Iterator[float]:
        """Yields how long to wait before it is resumed, on the main thread."""
        tracker, wait = self._tracker, 0.5
        gpu_deadline = time.monotonic() + (_PATIENCE_FOR_GPU if tracker.plan.gpus and not tracker.plan.is_local else 0)
        while self._is_wanted():
            if (torch.cuda.is_initialized() or time.monotonic() > gpu_deadline) and not is_profiling():
                probe = Probe()
                yield from self._while_running(probe.stop, _PROBE_SECONDS)
                if self._is_wanted() and probe.saw_work():
                    yield from self._trace()
                    return
            yield (wait := min(2 * wait, _LONGEST_WAIT_SECONDS))

    def _trace(self) -> Iterator[float]:
        tracker = self._tracker
        tracker.begin("Window")
        until = time.monotonic() + watching_seconds(tracker.plan)
        profiler = new_profiler(tracker.plan.profiler, tracker.device)
        profiler.start()

        def stop_and_keep() -> None:
            profiler.stop()
            if tracker.source == "Window":
                export(profiler, tracker.scratch.traces, tracker.recording.worker)

        yield from self._while_running(stop_and_keep, _WINDOW_SECONDS)
        tracker.recording.is_traced |= tracker.source == "Window"
        tracker.save()
        # Until then, the script may still turn out to have steps.
        while tracker.source == "Window" and (tracker.script.run_to_end or time.monotonic() < until):
            yield _WINDOW_SECONDS
        if tracker.source == "Window" and not self._will_have_steps():
            tracker.finish()

    def _while_running(self, stop: Callable[[], None], seconds: float) -> Iterator[float]:
        """The script's first step, its own profiler or its exit may call for the stop sooner."""
        pending = [stop]

        def stop_once() -> None:
            if pending and threading.current_thread() is threading.main_thread() and can_call_profiler():
                pending.pop()()

        self._tracker.on_cancel(stop_once)
        yield seconds
        stop_once()

    def _is_wanted(self) -> bool:
        is_launcher = "torch.distributed.run" in sys.modules and not torch.distributed.is_initialized()
        return self._tracker.accepts("Window") and not is_launcher and not self._will_have_steps()
