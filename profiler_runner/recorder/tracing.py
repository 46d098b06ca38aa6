"""Runs torch.profiler and puts its traces in scratch."""

import mmap
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile, record_function, schedule

from .contract import Profiler

OWN_WAIT = "modelprofile::wait"
"""Marks the recorder's synchronisation, so that the analysis does not blame it on the model."""
_USER_SCOPE = 7
_PRODUCTS = re.compile(r"aten::(\w*mm$|convolution$|scaled_dot_product_attention$)")


class RecorderProfiler(profile):
    """Tells ours from a profiler that a script made itself."""


def new_profiler(settings: Profiler, device: torch.device, **options: Any) -> RecorderProfiler:
    # Hints from torch about how we call it, on which the user cannot act.
    warnings.filterwarnings("ignore", message=".*(Profiler clears events|with_modules|Profiler won't be using warmup)")
    return RecorderProfiler(
        activities=[ProfilerActivity.CPU, *([ProfilerActivity.CUDA] if device.type == "cuda" else [])],
        record_shapes=settings.record_shapes,
        profile_memory=settings.profile_memory,
        with_stack=settings.with_stack,
        with_modules=settings.with_stack,
        **options,
    )


def scheduled_profiler(
    settings: Profiler, device: torch.device, folder: Path, worker: str
) -> tuple[RecorderProfiler, int]:
    """A profiler that saves each cycle, and the number of steps that its schedule takes."""
    cycle = {"wait": settings.wait, "warmup": settings.warmup, "active": settings.active}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        steps = schedule(**cycle, repeat=settings.repeat)
    profiler = new_profiler(
        settings, device, schedule=steps, on_trace_ready=lambda ready: export(ready, folder, worker)
    )
    return profiler, sum(cycle.values()) * settings.repeat


def export(profiler: profile, folder: Path, worker: str) -> Path:
    folder.mkdir(exist_ok=True)
    partial = folder / f"{worker}.part"
    profiler.export_chrome_trace(str(partial))
    return partial.replace(folder / f"{worker}.{len(traces_of(folder, worker)) + 1}.pt.trace.json")


def gpu_busy_seconds(events: list[Any]) -> float:
    """Of a profiler's events. Labels from record_function are repeated on the GPU's timeline, but are not work."""
    on_host = [event for event in events if event.device_type().name == "CPU"]
    labels = {event.name() for event in on_host if event.scope() == _USER_SCOPE}
    work = (event for event in events if event.device_type().name != "CPU" and event.name() not in labels)
    return covered((event.start_ns(), event.start_ns() + event.duration_ns()) for event in work) / 1e9


def product_seconds(events: list[Any]) -> float:
    """Of a profiler's events, in matrix products, convolutions and attention."""
    products = (event for event in events if _PRODUCTS.match(event.name()))
    return covered((event.start_ns(), event.start_ns() + event.duration_ns()) for event in products) / 1e9


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """The time in which at least one of them lasted."""
    total: float = 0
    reach: float = 0
    for start, end in sorted(spans):
        total, reach = total + max(0, end - max(start, reach)), max(reach, end)
    return total


def traces_of(folder: Path, worker: str) -> list[Path]:
    return list(folder.glob(f"{worker}.*.pt.trace.json"))


def unmark_step(folder: Path, worker: str, step: int) -> None:
    """A step that the script's end cut off must not count as a short one."""
    for trace in traces_of(folder, worker):
        with trace.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            while (at := content.find(b'"ProfilerStep#%d"' % step)) >= 0:
                content[at : at + 13] = b'"Unfinished  '


def record_traces(
    step: Callable[[], object], device: torch.device, settings: Profiler, folder: Path, worker: str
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
