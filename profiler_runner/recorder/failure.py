"""Turns an exception into a reason and a message that says what to change."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

GPU_REMEDY = "Check the node's driver and device plugin and that the image has a GPU build of torch, or set gpus: 0."
# By text, because TorchScript rethrows every error as a plain RuntimeError.
_KNOWN_CAUSES = (
    (
        r"(CUDA|HIP|CUDA error:) out of memory",
        "GpuOutOfMemory",
        "Use a smaller batch, a smaller dtype or a GPU with more memory.",
    ),
    (r"can't allocate memory|^MemoryError", "OOMKilled", "Use a smaller batch, or give the run more memory."),
    (r"not compiled with CUDA|No CUDA GPUs are available|Found no NVIDIA driver", "GpuUnavailable", GPU_REMEDY),
)


class RecordingError(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def explain(error: BaseException, reason: str, what_happened: str, remedy: str) -> RecordingError:
    text = str(error).strip()
    whole = f"{type(error).__name__}: {' '.join(text.split())}"
    cause = text.splitlines()[-1] if "Traceback of TorchScript" in text else whole
    for pattern, known_reason, known_remedy in _KNOWN_CAUSES:
        if re.search(pattern, whole):
            # torch follows an out-of-memory error with a paragraph of statistics and advice.
            reason, remedy, cause = known_reason, known_remedy, cause.partition(" Including non-PyTorch")[0][:300]
    return RecordingError(reason, f"{what_happened}: {cause.rstrip('.')}. {remedy}")


@contextmanager
def failing_as(reason: str, what_happened: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except RecordingError:
        raise
    except (Exception, SystemExit) as error:
        raise explain(error, reason, what_happened, remedy) from error
