"""Traces a stretch of time in a script that has neither an optimizer nor a module to count steps by."""

import signal
import sys
import threading
import time

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.profiler import profile

from ..tracing import export, new_profiler
from .tracker import Tracker, is_loader_worker

_FIRST_WAIT_SECONDS = 3.0
_WINDOW_SECONDS = 1.0
_PATIENCE_FOR_GPU = 300
# Less than this is a script that is still setting itself up.
_BUSY_SHARE = 0.05
# The profiler sees only the thread that starts it, and a signal is the one way onto the main thread.
_SIGNAL = signal.SIGURG


def watch_for_window(tracker: Tracker) -> None:
    running: list[profile] = []
    handled, is_forced = threading.Event(), tracker.plan.script["steps"] == "Window"
    expects_gpu, began = bool(tracker.plan.gpus) and not tracker.plan.cpu_if_no_gpu, time.monotonic()

    def note_a_module(*_: object) -> None:
        tracker.has_modules = True

    # A script that builds a module will have steps, and a profiler that ran before them would slow them.
    register_module_parameter_registration_hook(note_a_module)

    def is_wanted() -> bool:
        has_steps = not is_forced and (tracker.has_optimizer or tracker.has_modules)
        is_launcher = "torch.distributed.run" in sys.modules and not torch.distributed.is_initialized()
        return not (has_steps or tracker.source or is_launcher or is_loader_worker())

    def is_ready() -> bool:
        awaits_gpu = expects_gpu and not torch.cuda.is_initialized() and time.monotonic() < began + _PATIENCE_FOR_GPU
        return not awaits_gpu and not torch._C._autograd._profiler_enabled()

    def abandon() -> None:
        tracker.abandon_window = None
        running.pop().stop()

    def toggle(*_: object) -> None:
        if running:
            profiler = running[0]
            abandon()
            if is_wanted() and _was_busy(profiler):
                recording = tracker.begin("Window")
                export(profiler, tracker.scratch.traces, recording.worker)
                tracker.finish()
        elif is_wanted() and is_ready():
            running.append(new_profiler(tracker.plan.profiler, tracker.device()))
            tracker.abandon_window = abandon
            running[0].start()
        handled.set()

    def keep_trying() -> None:
        wait = _FIRST_WAIT_SECONDS
        while True:
            for pause in (wait, _WINDOW_SECONDS):
                time.sleep(pause)
                if signal.getsignal(_SIGNAL) is not toggle or not (running or is_wanted()):
                    return
                handled.clear()
                signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)
                handled.wait()
            wait = min(2 * wait, 30)

    signal.signal(_SIGNAL, toggle)
    threading.Thread(target=keep_trying, daemon=True).start()


def _was_busy(profiler: profile) -> bool:
    assert profiler.profiler and profiler.profiler.kineto_results
    events = profiler.profiler.kineto_results.events()
    # Filling new weights is the one thing that keeps torch busy before a model has been called.
    work = [each for each in events if each.name().rpartition("::")[2] not in ("normal_", "uniform_", "copy_", "fill_")]
    busy = reach = 0
    for start, end in sorted((each.start_ns(), each.start_ns() + each.duration_ns()) for each in work):
        busy, reach = busy + max(0, end - max(start, reach)), max(reach, end)
    return busy > _BUSY_SHARE * _WINDOW_SECONDS * 1e9
