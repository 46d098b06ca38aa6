"""Connects the watchers to torch, once torch has been imported."""

import atexit
import contextlib
import multiprocessing.util
import sys
import threading
from types import TracebackType

from ..scratch import Scratch
from .modules import ModuleWatcher
from .observer import Observer
from .optimizers import OptimizerWatcher
from .own_profiler import watch_profilers
from .stages import Stages
from .tracker import Tracker
from .window import WindowWatcher

_LAUNCHERS = ("torch.distributed.run", "torch.distributed.launch")


def attach() -> None:
    scratch = Scratch()
    tracker = Tracker(scratch, scratch.read_plan())
    tracker.guarded(_watch_steps)(tracker)
    _watch_the_end(tracker)


def _watch_steps(tracker: Tracker) -> None:
    observer, wanted = Observer(tracker), tracker.script.steps
    stages = Stages(tracker, observer)
    optimizers = OptimizerWatcher(tracker, stages, observer.contents)
    modules = ModuleWatcher(tracker, stages, lambda: optimizers.has_optimizer)
    observer.loaders.install()
    observer.progress.start()
    watch_profilers(tracker, stages)
    if wanted in ("Auto", "Optimizer"):
        optimizers.install()
    if wanted in ("Auto", "Forward"):
        modules.install()
    if wanted in ("Auto", "Window") and threading.current_thread() is threading.main_thread():
        # A script that builds a module will have steps, and a profiler that ran before them would slow them.
        WindowWatcher(tracker, lambda: optimizers.has_optimizer or modules.has_modules).install()


def _watch_the_end(tracker: Tracker) -> None:
    earlier_hook, exiting = sys.excepthook, tracker.guarded(tracker.exiting)

    def on_crash(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        earlier_hook(kind, error, traceback)
        is_launcher = any(launcher in sys.modules for launcher in _LAUNCHERS) and not tracker.has_recording
        if not is_launcher and not isinstance(error, KeyboardInterrupt):
            with contextlib.suppress(Exception):  # The exit status and the log still tell of the crash.
                tracker.crashed(error)

    sys.excepthook = on_crash
    atexit.register(exiting)
    # A process that multiprocessing forked skips atexit.
    multiprocessing.util.register_after_fork(
        tracker, lambda _: multiprocessing.util.Finalize(None, exiting, exitpriority=0)
    )
