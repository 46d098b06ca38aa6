"""The device that the workload runs on."""

import platform
import re
import resource
import sys
from pathlib import Path

import torch

from .contract import Environment, Plan, Reason, Recording, StepSource
from .failure import RecordingError, failing_as

_REMEDY = "Check the node's driver and device plugin and that the image has a GPU build of torch, or set gpus: 0."


def require_gpu_if_asked(plan: Plan) -> bool:
    """Whether there is a GPU to use."""
    available = bool(plan.gpus) and torch.cuda.is_available()
    if plan.gpus and not available and not plan.is_local:
        problem = f"The run asked for a GPU, but torch {torch.__version__} sees none"
        with failing_as(Reason.GPU_UNAVAILABLE, problem, _REMEDY):
            torch.cuda.init()  # Unlike is_available, it says why.
        raise RecordingError(Reason.GPU_UNAVAILABLE, f"{problem}. {_REMEDY}")
    return available


def choose_device(plan: Plan, index: int = 0) -> torch.device:
    if not require_gpu_if_asked(plan):
        return torch.device("cpu")
    if index >= torch.cuda.device_count():
        message = f"The run asked for {plan.gpus} GPUs, but torch sees {torch.cuda.device_count()}. Lower gpus."
        raise RecordingError(Reason.GPU_UNAVAILABLE, message)
    with failing_as(Reason.GPU_UNAVAILABLE, "The GPU could not be used", _REMEDY):
        torch.cuda.set_device(index)
        torch.ones(1, device="cuda").item()
    return torch.device("cuda", index)


def why_no_gpu() -> str:
    try:
        torch.cuda.init()
    except Exception as error:
        return " ".join(str(error).split())[:300].rstrip(".")
    return "torch sees none"


def describe_device(recording: Recording, device: torch.device, plan: Plan, step_source: StepSource) -> Environment:
    gpus = min(plan.gpus, torch.cuda.device_count()) if device.type == "cuda" else 0
    recording.environment = Environment(
        device=torch.cuda.get_device_name(device) if gpus else f"CPU ({_processor()})",
        gpus=gpus,
        torch_version=str(torch.__version__),
        threads=torch.get_num_threads(),
        step_source=step_source,
    )
    indices = {*range(gpus), device.index or 0} if gpus else ()
    recording.gpu_ids = [str(getattr(torch.cuda.get_device_properties(index), "uuid", "")) for index in indices]
    return recording.environment


def synchronise(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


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
