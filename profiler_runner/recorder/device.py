"""The device that the workload runs on."""

import platform
import re
import resource
import sys
from pathlib import Path
from typing import Any

import torch

from .failure import RecordingError, failing_as
from .scratch import Plan

_GPU_REMEDY = "Check the node's driver and device plugin and that the image has a GPU build of torch, or set gpus: 0."


def choose_device(plan: Plan) -> torch.device:
    if plan.gpus and torch.cuda.is_available():
        with failing_as("GpuUnavailable", "The GPU could not be used", _GPU_REMEDY):
            torch.ones(1, device="cuda").item()
        return torch.device("cuda")
    if plan.gpus and not plan.cpu_if_no_gpu:
        raise RecordingError(
            "GpuUnavailable", f"The run asked for a GPU, but torch {torch.__version__} sees none. {_GPU_REMEDY}"
        )
    if plan.gpus:
        print("No GPU is available here, so this profile is of the CPU.")
    return torch.device("cpu")


def describe_environment(device: torch.device, plan: Plan) -> dict[str, Any]:
    on_gpu = device.type == "cuda"
    return {
        "device": torch.cuda.get_device_name(device) if on_gpu else f"CPU ({_processor()})",
        "gpus": min(plan.gpus, torch.cuda.device_count()) if on_gpu else 0,
        "torchVersion": str(torch.__version__),
        "threads": torch.get_num_threads(),
    }


def peak_memory_mib(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**20
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.+)$", cpuinfo.read_text(), re.MULTILINE) if cpuinfo.exists() else None
    return named[1] if named else platform.machine()
