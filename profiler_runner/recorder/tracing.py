"""Runs torch.profiler and puts its traces in scratch."""

import mmap
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile, record_function, schedule

from .scratch import Json

OWN_WAIT = "modelprofile::wait"
"""Marks the recorder's synchronisation, so that the analysis does not blame it on the model."""


class OwnProfiler(profile):
    """Tells ours from a profiler that a script made itself."""


def new_profiler(settings: Json, device: torch.device, **options: Any) -> OwnProfiler:
    # Hints from torch about how we call it, on which the user cannot act.
    warnings.filterwarnings("ignore", message=".*(Profiler clears events|with_modules|Profiler won't be using warmup)")
    return OwnProfiler(
        activities=[ProfilerActivity.CPU, *([ProfilerActivity.CUDA] if device.type == "cuda" else [])],
        record_shapes=settings["recordShapes"],
        profile_memory=settings["profileMemory"],
        with_stack=settings["withStack"],
        with_modules=settings["withStack"],
        **options,
    )


def scheduled_profiler(settings: Json, device: torch.device, folder: Path, worker: str) -> tuple[OwnProfiler, int]:
    """A profiler that saves each cycle, and the number of steps that its schedule takes."""
    cycle = {name: settings[name] for name in ("wait", "warmup", "active")}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        steps = schedule(**cycle, repeat=settings["repeat"])
    profiler = new_profiler(
        settings, device, schedule=steps, on_trace_ready=lambda ready: export(ready, folder, worker)
    )
    return profiler, sum(cycle.values()) * settings["repeat"]


def export(profiler: profile, folder: Path, worker: str) -> Path:
    folder.mkdir(exist_ok=True)
    partial = folder / f"{worker}.part"
    profiler.export_chrome_trace(str(partial))
    return partial.replace(folder / f"{worker}.{len(traces_of(folder, worker)) + 1}.pt.trace.json")


def host_and_gpu_events(profiler: profile) -> tuple[list[Any], list[Any]]:
    """Of the last cycle. Labels are repeated on the GPU's timeline, where they are not work."""
    assert profiler.profiler and profiler.profiler.kineto_results
    events = profiler.profiler.kineto_results.events()
    on_host = [event for event in events if event.device_type().name == "CPU"]
    names = {event.name() for event in on_host}
    return on_host, [event for event in events if event.name() not in names]


def traces_of(folder: Path, worker: str) -> list[Path]:
    return list(folder.glob(f"{worker}.*.pt.trace.json"))


def unmark_step(folder: Path, worker: str, step: int) -> None:
    """A step that the script's end cut off must not count as a short one."""
    for trace in traces_of(folder, worker):
        with trace.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            while (at := content.find(b'"ProfilerStep#%d"' % step)) >= 0:
                content[at : at + 13] = b'"Unfinished  '


def record_traces(
    step: Callable[[], object], device: torch.device, settings: Json, folder: Path, worker: str
) -> profile:
    profiler, steps = scheduled_profiler(settings, device, folder, worker)
    with profiler:
        for _ in range(steps):
            step()
            if device.type == "cuda":
                with record_function(OWN_WAIT):
                    torch.cuda.synchronize()
            profiler.step()
    return profiler
