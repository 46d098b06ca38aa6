"""Runs torch.profiler over the workload."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile, record_function, schedule

OWN_WAIT = "modelprofile::wait"
"""Marks the recorder's synchronisation, so that the analysis does not blame it on the model."""


def record_traces(call: Callable[[], object], device: torch.device, settings: dict[str, Any], folder: Path) -> None:
    on_gpu = device.type == "cuda"
    cycles = itertools.count(1)
    folder.mkdir(exist_ok=True)

    def export(profiler: profile) -> None:
        partial = folder / "trace.part"
        profiler.export_chrome_trace(str(partial))
        partial.replace(folder / f"rank0.{next(cycles)}.pt.trace.json")

    cycle = {name: settings[name] for name in ("wait", "warmup", "active")}
    with profile(
        activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA] if on_gpu else [ProfilerActivity.CPU],
        schedule=schedule(**cycle, repeat=settings["repeat"]),
        on_trace_ready=export,
        record_shapes=settings["recordShapes"],
        profile_memory=settings["profileMemory"],
        with_stack=settings["withStack"],
        with_modules=settings["withStack"],
    ) as profiler:
        for _ in range(sum(cycle.values()) * settings["repeat"]):
            call()
            if on_gpu:
                with record_function(OWN_WAIT):
                    torch.cuda.synchronize()
            profiler.step()
