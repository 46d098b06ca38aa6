"""Collects the traces of a script that runs torch.profiler itself. Only one profiler can run at a time."""

import functools
import gzip
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.profiler import profile

from ..tracing import RecorderProfiler, export, traces_of
from .stages import Stages
from .tracker import Tracker


def watch_profilers(tracker: Tracker, stages: Stages) -> None:
    def is_collected(profiler: profile) -> bool:
        return not isinstance(profiler, RecorderProfiler) and tracker.source == "OwnProfiler"

    def traces() -> int:
        return len(traces_of(tracker.scratch.traces, tracker.recording.worker))

    def take_over(profiler: profile) -> None:
        is_new = not isinstance(profiler, RecorderProfiler) and tracker.source != "OwnProfiler"
        has_ours = tracker.source in ("Optimizer", "Forward") and tracker.recording.is_traced
        if is_new and not has_ours and tracker.accepts("OwnProfiler"):
            tracker.begin("OwnProfiler")

    def keep_trace(profiler: profile) -> None:
        if not is_collected(profiler):
            return
        kept = export(profiler, tracker.scratch.traces, tracker.recording.worker)

        # A trace can be exported only once, so the script gets a copy.
        def export_copy(path: str, *_: object, **__: object) -> None:
            with (
                kept.open("rb") as source,
                (gzip.open if str(path).endswith(".gz") else open)(Path(path), "wb") as copy,
            ):
                shutil.copyfileobj(source, copy)

        profiler.export_chrome_trace = export_copy  # type: ignore[method-assign]
        tracker.recording.is_traced = True
        tracker.save()
        if traces() >= tracker.plan.profiler.repeat:
            stages.finish_at_next_step()

    def note_the_end(profiler: profile) -> None:
        if is_collected(profiler) and traces():
            stages.finish_at_next_step()

    def make_way(profiler: Any) -> None:
        if profiler.enabled:
            tracker.cancel() if tracker.source in (None, "Window") else stages.make_way()

    _add(profile, "start", before=tracker.guarded(take_over))
    _add(profile, "stop_trace", before=_forget_copy, after=tracker.guarded(keep_trace))
    _add(profile, "stop", after=tracker.guarded(note_the_end))
    older = torch.autograd.profiler
    for kind in (older.profile, older.emit_nvtx, older.emit_itt):
        _add(kind, "__enter__", before=tracker.guarded(make_way))


def _forget_copy(profiler: profile) -> None:
    vars(profiler).pop("export_chrome_trace", None)


def _add(kind: type, name: str, before: Callable[[Any], object] = id, after: Callable[[Any], object] = id) -> None:
    method = getattr(kind, name)

    @functools.wraps(method)
    def extended(profiler: Any) -> Any:
        before(profiler)
        result = method(profiler)
        after(profiler)
        return result

    setattr(kind, name, extended)
