"""Errors as torch words them, on the first call of a model."""

import pytest

from profiler_runner.recorder.contract import Reason
from profiler_runner.recorder.failure import explain

ALLOCATOR = '"/pytorch/c10/cuda/CUDACachingAllocator.cpp":1131, please report a bug to PyTorch.'


@pytest.mark.parametrize(
    ("text", "reason", "remedy"),
    [
        ("CUDA out of memory. Tried to allocate 2.00 GiB", "GpuOutOfMemory", "smaller batch"),
        ("CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported", "GpuOutOfMemory", "batch"),
        ("HIP out of memory. Tried to allocate 2.00 GiB", "GpuOutOfMemory", "smaller batch"),
        (f"NVML_SUCCESS == r INTERNAL ASSERT FAILED at {ALLOCATOR}", "GpuOutOfMemory", "smaller batch"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", "GpuOutOfMemory", "batch"),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "GpuOutOfMemory", "smaller batch"),
        ("ncclUnhandledCudaError: Last error:\nCuda failure 2 'out of memory'", "GpuOutOfMemory", "smaller batch"),
        ("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes", "OOMKilled", "more memory"),
        ("Expected all tensors to be on the same device, but found at least two", "WorkloadFailed", "buffer"),
        ("Failed to find C compiler. Please specify via CC environment variable.", "WorkloadFailed", "gcc"),
        ("The NVIDIA driver on your system is too old (found version 12040).", "GpuUnavailable", "CUDA 12.6"),
        ("CUDA error: no kernel image is available for execution on the device", "GpuUnavailable", "CUDA 13"),
        ("Torch not compiled with CUDA enabled", "GpuUnavailable", "gpus of 1 or more"),
        ("No CUDA GPUs are available", "GpuUnavailable", "gpus of 1 or more"),
        ("mat1 and mat2 shapes cannot be multiplied (4x15 and 16x4)", "InvalidInput", "Correct them"),
        ("CUDA error: device-side assert triggered", "InvalidInput", "Correct them"),
    ],
)
def test_only_errors_of_the_inputs_are_blamed_on_them(text, reason, remedy):
    error = explain(RuntimeError(text), Reason.INVALID_INPUT, "The model rejected its inputs", "Correct them.")
    assert error.reason == reason and remedy in str(error) and "gpus: 0" not in str(error)
    assert ("rejected its inputs" in str(error)) == (reason == "InvalidInput")
