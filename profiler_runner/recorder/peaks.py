"""Measures the most that a device can do: dense matrix products by precision, and memory bandwidth."""

import contextlib
import time
from collections.abc import Callable

import torch

from .contract import Environment, Peaks
from .float32 import float32_products
from .memory import host_limit_mib, host_mib
from .scratch import Scratch

_SECONDS_EACH = 0.1
_SMALLEST_SIDE = 64
_LARGEST_SIDE = 8192
# Two such buffers are larger than the caches that a process usually gets.
_BUFFER_BYTES = {"cpu": 128 << 20, "cuda": 512 << 20}
_ROOM_MIB = 600


def add_peaks(environment: Environment, device: torch.device) -> None:
    """Unless the buffers might take the container past its memory limit, which would end the run."""
    if device.type == "cuda" or host_limit_mib() - host_mib() > _ROOM_MIB:
        environment.peaks = measure_peaks(device)


def record_peaks(scratch: Scratch) -> int:
    """For a script, in a process of our own once it has gone."""
    for recording in scratch.read_recordings():
        if (environment := recording.environment) and recording.is_traced:
            torch.set_num_threads(environment.threads)
            add_peaks(environment, torch.device("cuda" if environment.gpus else "cpu"))
            scratch.save_recording(recording)
            break
    return 0


def measure_peaks(device: torch.device) -> Peaks:
    """Takes under a second once the device is initialised. On a CPU it uses torch's current number of threads."""
    has_tf32 = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    convolution = _cpu_convolution_tflops() if device.type == "cpu" else 0
    peaks = Peaks(
        float32_tflops=_product_tflops(device, torch.float32),
        tfloat32_tflops=_product_tflops(device, torch.float32, "high") if has_tf32 else None,
        float16_tflops=_product_tflops(device, torch.float16),
        bfloat16_tflops=_product_tflops(device, torch.bfloat16),
        memory_gb_per_second=_memory_gb_per_second(device),
    )
    if device.type == "cpu":
        # A shared machine has slow spells, which two samples far apart are less likely to both meet.
        peaks.float32_tflops = max(peaks.float32_tflops or 0, convolution, _cpu_convolution_tflops())
    return peaks


def _product_tflops(device: torch.device, dtype: torch.dtype, precision: str = "highest") -> float | None:
    """The matrices grow for as long as a few products still fit in the time, so a slow precision stays quick."""
    # The device may lack this precision, or the memory.
    with float32_products(precision), contextlib.suppress(RuntimeError):
        side, earlier = _SMALLEST_SIDE, None
        while True:
            multiply = _product(device, dtype, side)
            seconds = _least_seconds(device, multiply, 0)
            # Twice the side is eight times the work. Starting threads, which a busy machine is slow at, does not grow.
            following = seconds + 8 * (seconds - (earlier or seconds))
            if side >= _LARGEST_SIDE or following > _SECONDS_EACH / 3:
                seconds = min(seconds, _least_seconds(device, multiply, _SECONDS_EACH / 2))
                return _rounded(2 * side**3 / seconds / 1e12)
            side, earlier = 2 * side, seconds
    return None


def _product(device: torch.device, dtype: torch.dtype, side: int) -> Callable[[], object]:
    left, right, result = (torch.full((side, side), 0.01, dtype=dtype, device=device) for _ in range(3))
    return lambda: torch.mm(left, right, out=result)


def _cpu_convolution_tflops() -> float:
    """Convolutions come from another library than products, and on some CPUs it is much the faster."""
    images = torch.ones(4 * min(torch.get_num_threads(), 64), 128, 28, 28).to(memory_format=torch.channels_last)
    weight = torch.ones(128, 128, 3, 3).to(memory_format=torch.channels_last)
    seconds = _least_seconds(images.device, lambda: torch.conv2d(images, weight, padding=1), 1.5 * _SECONDS_EACH)
    return _rounded(2 * images.numel() * weight[0].numel() / seconds / 1e12)


def _memory_gb_per_second(device: torch.device) -> float | None:
    size = _BUFFER_BYTES.get(device.type, _BUFFER_BYTES["cuda"])
    try:
        source, target = (torch.ones(size // 4, device=device) for _ in range(2))
    except RuntimeError:
        return None
    # In place, a CPU need not fetch what it is about to overwrite, so this moves most.
    return _rounded(3 * size / _least_seconds(device, lambda: target.add_(source), _SECONDS_EACH / 2) / 1e9)


def _least_seconds(device: torch.device, work: Callable[[], object], budget: float) -> float:
    """The quickest of at least two calls, since whatever else runs can only slow one down."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        _wait_for(device)
        began = time.perf_counter()
        work()
        _wait_for(device)
        times.append(time.perf_counter() - began)
    return min(times)


def _wait_for(device: torch.device) -> None:
    if device.type != "cpu":
        getattr(torch, device.type).synchronize(device)


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
