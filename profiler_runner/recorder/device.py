"""The device that the workload runs on."""

import platform
import re
import resource
import sys
from pathlib import Path

import torch

from .failure import GPU_REMEDY, RecordingError, failing_as
from .scratch import Plan, Recording


def require_gpu_if_asked(plan: Plan) -> bool:
    """Whether there is a GPU to use."""
    available = bool(plan.gpus) and torch.cuda.is_available()
    if plan.gpus and not available and not plan.cpu_if_no_gpu:
        message = f"The run asked for a GPU, but torch {torch.__version__} sees none. {GPU_REMEDY}"
        raise RecordingError("GpuUnavailable", message)
    return available


def choose_device(plan: Plan, index: int = 0) -> torch.device:
    if not require_gpu_if_asked(plan):
        return torch.device("cpu")
    if index >= torch.cuda.device_count():
        message = f"The run asked for {plan.gpus} GPUs, but torch sees {torch.cuda.device_count()}. Lower gpus."
        raise RecordingError("GpuUnavailable", message)
    with failing_as("GpuUnavailable", "The GPU could not be used", GPU_REMEDY):
        torch.cuda.set_device(index)
        torch.ones(1, device="cuda").item()
    return torch.device("cuda", index)


def describe_device(recording: Recording, device: torch.device, plan: Plan, step_source: str) -> None:
    gpus = min(plan.gpus, torch.cuda.device_count()) if device.type == "cuda" else 0
    recording.environment = {
        "device": torch.cuda.get_device_name(device) if gpus else f"CPU ({_processor()})",
        "gpus": gpus,
        "torchVersion": str(torch.__version__),
        "threads": torch.get_num_threads(),
        "stepSource": step_source,
    }
    indices = {*range(gpus), device.index or 0} if gpus else ()
    recording.gpu_ids = [str(getattr(torch.cuda.get_device_properties(index), "uuid", "")) for index in indices]


def synchronise(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def is_capturing_graph() -> bool:
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


def reset_peak_memory(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)


def peak_memory_mib(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**20
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.+)$", cpuinfo.read_text(), re.MULTILINE) if cpuinfo.exists() else None
    return named[1] if named else platform.machine()
