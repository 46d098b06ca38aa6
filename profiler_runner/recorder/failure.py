"""Turns an exception into a reason and a message that says what to change."""

from collections.abc import Iterator
from contextlib import contextmanager


class RecordingError(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@contextmanager
def failing_as(reason: str, what_happened: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except RecordingError:
        raise
    except (Exception, SystemExit) as error:
        cause = _cause(error)
        # By text, because TorchScript rethrows the error as a plain RuntimeError.
        if any(f"{platform} out of memory" in str(error) for platform in ("CUDA", "HIP", "CUDA error:")):
            reason, remedy = "GpuOutOfMemory", "Use a smaller batch, a smaller dtype or a GPU with more memory."
        elif isinstance(error, MemoryError) or "can't allocate memory" in str(error):
            reason, remedy = "OOMKilled", "Use a smaller batch, or give the run more memory."
        raise RecordingError(reason, f"{what_happened}: {cause.rstrip('.')}. {remedy}") from error


def _cause(error: BaseException) -> str:
    text = str(error).strip()
    if "Traceback of TorchScript" in text:
        return text.splitlines()[-1]
    return f"{type(error).__name__}: {' '.join(text.split())}"
