"""Connects the tracker to torch, once torch has been imported."""

import atexit
import faulthandler
import multiprocessing.util
import os
import signal
import sys
import threading
from types import TracebackType

from ..roster import enrol
from ..scratch import Scratch
from .boundaries import watch_forward_calls, watch_optimizers
from .loaders import watch_loaders
from .own_profiler import watch_profilers
from .tracker import Tracker
from .window import watch_for_window

_LAUNCHERS = ("torch.distributed.run", "torch.distributed.launch")


def attach() -> None:
    scratch = Scratch()
    tracker = Tracker(scratch, scratch.read_plan())
    wanted = tracker.plan.script["steps"]
    if wanted in ("Auto", "Optimizer"):
        watch_optimizers(tracker)
    if wanted in ("Auto", "Forward"):
        watch_forward_calls(tracker)
    if threading.current_thread() is threading.main_thread():
        # On a timeout, the log shows where the script was.
        faulthandler.register(signal.SIGTERM, chain=True)
        if wanted in ("Auto", "Window"):
            watch_for_window(tracker)
    watch_loaders(tracker)
    watch_profilers(tracker)

    earlier_hook = sys.excepthook

    def on_crash(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        earlier_hook(kind, error, traceback)
        if not any(launcher in sys.modules for launcher in _LAUNCHERS) or tracker.recording:
            tracker.crashed(error)

    def after_fork() -> None:
        enrol(scratch)
        tracker.reset()

    sys.excepthook = on_crash
    atexit.register(tracker.exiting)
    os.register_at_fork(after_in_child=after_fork)
    # A process that multiprocessing forked skips atexit.
    multiprocessing.util.register_after_fork(
        tracker, lambda _: multiprocessing.util.Finalize(None, tracker.exiting, exitpriority=0)
    )
