"""Turns an exception into a reason and a message that says what to change."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .contract import Failure, Reason, Recording

_OTHER_BUILD = (
    "Use an image whose torch suits this GPU and driver: CUDA 12.6 builds run on drivers from R525 and GPUs up to "
    "Hopper, and CUDA 13 builds on drivers from R580 and GPUs from Turing."
)
# By text, because TorchScript rethrows every error as a plain RuntimeError. The first that matches counts.
_NEEDS_GPU = "It needs a GPU: gpus of 1 or more, a node with a working driver, and a GPU build of torch."
_KNOWN_CAUSES = (
    (
        r"(CUDA|Cuda|HIP)( error:| failure 2| driver error:)? '?out of memory|_STATUS_\w*ALLOC(ATION)?_FAILED"
        # On a MIG slice the allocator fails to describe the shortage, and asserts instead.
        r"|NVML_SUCCESS == r INTERNAL ASSERT FAILED.*CUDACachingAllocator",
        Reason.GPU_OUT_OF_MEMORY,
        "Use a smaller batch, a smaller dtype or a GPU with more memory.",
    ),
    (r"can't allocate memory|^MemoryError", Reason.OOM_KILLED, "Use a smaller batch, or give the run more memory."),
    (
        r"driver on your system is too old|driver version is insufficient|no kernel image is available",
        Reason.GPU_UNAVAILABLE,
        _OTHER_BUILD,
    ),
    (
        r"not compiled with CUDA|No CUDA GPUs are available|Found no NVIDIA driver|deserialize object on a CUDA device",
        Reason.GPU_UNAVAILABLE,
        _NEEDS_GPU,
    ),
    (
        r"Expected all tensors to be on the same device|Input type \(.*\) and weight type \(.*cuda",
        Reason.WORKLOAD_FAILED,
        "A tensor stayed behind when the model was moved. Register it as a buffer, or make it on its input's device.",
    ),
    (
        r"Failed to find C compiler|No working C\+\+ compiler",
        Reason.WORKLOAD_FAILED,
        "torch compiles some kernels as it runs, so use an image that has gcc, g++ and Python's headers.",
    ),
)


class RecordingError(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    def record_in(self, recording: Recording) -> None:
        recording.failure, recording.failed_at = Failure(self.reason, str(self)), time.time()


def explain(error: BaseException, reason: Reason, what_happened: str, remedy: str) -> RecordingError:
    """A cause that is known replaces `reason` and `remedy`, and the guess at what happened that goes with them."""
    text = str(error).strip()
    whole = f"{type(error).__name__}: {' '.join(text.split())}"
    cause = text.splitlines()[-1] if "Traceback of TorchScript" in text else whole
    for pattern, known_reason, known_remedy in _KNOWN_CAUSES:
        # Where our own check for a GPU failed, the run did ask for one, and the workload may not need it.
        if re.search(pattern, whole) and (reason, known_remedy) != (Reason.GPU_UNAVAILABLE, _NEEDS_GPU):
            what_happened = "The model failed" if reason is Reason.INVALID_INPUT else what_happened
            # torch follows an out-of-memory error with a paragraph of statistics and advice.
            reason, remedy, cause = known_reason, known_remedy, cause.partition(" Including non-PyTorch")[0][:300]
            break
    return RecordingError(reason, f"{what_happened}: {cause.rstrip('.')}. {remedy}")


@contextmanager
def failing_as(reason: Reason, what_happened: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except RecordingError:
        raise
    except (Exception, SystemExit) as error:
        raise explain(error, reason, what_happened, remedy) from error
