"""When torch can take a call to the profiler."""

import sys
import traceback

import torch

from .imports import never_compiled


@never_compiled
def is_in_backward() -> bool:
    """The autograd engine swaps the thread's state back when it ends, and with it frees or revives a profiler."""
    return bool(torch._C._current_graph_task_id() != -1)


def is_capturing_graph() -> bool:
    """Waiting for the GPU, as a profiler does, would spoil the capture."""
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


def callers() -> set[str]:
    """The modules whose code this thread is in."""
    return {frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe())}


def is_compiling() -> bool:
    """Compiling also restores the thread's state when it ends."""
    return "torch._dynamo.convert_frame" in callers()


def can_call_profiler() -> bool:
    return not (is_in_backward() or is_capturing_graph() or is_compiling())


def is_profiling() -> bool:
    return bool(torch._C._autograd._profiler_enabled())
