"""Traces a stretch of time in a script that has neither an optimizer nor a module to count steps by."""

import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.profiler import profile

from ..device import is_capturing_graph
from ..tracing import export, host_and_gpu_events, new_profiler
from .tracker import Tracker, is_loader_worker

_FIRST_WAIT_SECONDS = 3.0
_WINDOW_SECONDS = 1.0
_RETRY_SECONDS = 0.05
_PATIENCE_FOR_GPU = 300
# Less than this is a script that is still setting itself up.
_BUSY_SHARE = 0.05
# The profiler sees only the thread that starts it, and a signal is the one way onto the main thread.
_SIGNAL = signal.SIGURG
_COMPILING = re.compile(r"\(dynamo_timed\)|^PythonDispatchMode$")
_FILLING_WEIGHTS = re.compile(r"::(normal_|uniform_|copy_|fill_)$|^Mem(cpy|set)")
_PYTHON_FRAME = re.compile(r"^<|\(\d+\): |^nn\.Module: ")


def watch_for_window(tracker: Tracker) -> None:
    running: list[profile] = []
    is_postponed = False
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

    def toggle(_: int, frame: FrameType | None) -> None:
        nonlocal is_postponed
        is_postponed = _is_bad_moment(frame)
        if is_postponed:
            pass
        elif running:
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
            time.sleep(_RETRY_SECONDS if is_postponed else _WINDOW_SECONDS if running else wait)
            if signal.getsignal(_SIGNAL) is not toggle or not (running or is_wanted()):
                return
            wait = min(2 * wait, 30) if running and not is_postponed else wait
            handled.clear()
            signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)
            handled.wait()

    signal.signal(_SIGNAL, toggle)
    threading.Thread(target=keep_trying, daemon=True).start()


def _is_bad_moment(frame: FrameType | None) -> bool:
    """Compiling and backward passes restore the thread's state when they end, and with it lose or revive a profiler.

    And a profiler waits for the GPU, which would spoil the capture of a CUDA graph.
    """
    modules = (caller.f_globals.get("__name__") for caller, _ in traceback.walk_stack(frame))
    return "torch._dynamo.convert_frame" in modules or torch._C._current_graph_task_id() != -1 or is_capturing_graph()


def _was_busy(profiler: profile) -> bool:
    """With the script's real work. Filling weights and compiling also keep torch busy, before that begins."""
    on_host, on_gpu = host_and_gpu_events(profiler)
    if any(_COMPILING.search(each.name()) for each in on_host):
        return False
    operators = [each for each in on_host if not _PYTHON_FRAME.search(each.name())]
    filling = (each for each in operators if _FILLING_WEIGHTS.search(each.name()))
    kernels = (each for each in on_gpu if not _FILLING_WEIGHTS.search(each.name()))
    return max(_covered(operators) - _covered(filling), _covered(kernels)) > _BUSY_SHARE * _WINDOW_SECONDS


def _covered(events: Iterable[Any]) -> float:
    """Seconds in which at least one was running."""
    busy = reach = 0
    for start, end in sorted((each.start_ns(), each.start_ns() + each.duration_ns()) for each in events):
        busy, reach = busy + max(0, end - max(start, reach)), max(reach, end)
    return busy / 1e9
