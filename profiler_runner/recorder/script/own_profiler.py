"""Collects the traces of a script that runs torch.profiler itself. Only one profiler can run at a time."""

import gzip
import shutil
from pathlib import Path

from torch.profiler import profile

from ..tracing import OwnProfiler, export, traces_of
from .tracker import Tracker


def watch_profilers(tracker: Tracker) -> None:
    start, stop, stop_trace = profile.start, profile.stop, profile.stop_trace

    def is_collected(profiler: profile) -> bool:
        return not isinstance(profiler, OwnProfiler) and tracker.source == "OwnProfiler" and not tracker.is_done

    def yield_and_start(profiler: profile) -> None:
        if not isinstance(profiler, OwnProfiler):
            tracker.yield_to_own_profiler()
        start(profiler)

    def stop_trace_and_keep(profiler: profile) -> None:
        stop_trace(profiler)
        vars(profiler).pop("export_chrome_trace", None)
        if not is_collected(profiler):
            return
        assert tracker.recording
        folder, worker = tracker.scratch.traces, tracker.recording.worker
        kept = export(profiler, folder, worker)

        # A trace can be exported only once, so the script gets a copy.
        def export_copy(path: str, *_: object, **__: object) -> None:
            with (
                kept.open("rb") as source,
                (gzip.open if str(path).endswith(".gz") else open)(Path(path), "wb") as copy,
            ):
                shutil.copyfileobj(source, copy)

        profiler.export_chrome_trace = export_copy  # type: ignore[method-assign]
        tracker.has_own_traces = len(traces_of(folder, worker)) >= tracker.plan.profiler["repeat"]

    def stop_and_tell(profiler: profile) -> None:
        stop(profiler)
        if is_collected(profiler) and tracker.recording:
            tracker.has_own_traces = bool(traces_of(tracker.scratch.traces, tracker.recording.worker))

    profile.start, profile.stop = yield_and_start, stop_and_tell  # type: ignore[method-assign, assignment]
    profile.stop_trace = stop_trace_and_keep  # type: ignore[method-assign, assignment]
