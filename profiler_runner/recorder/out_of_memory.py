"""What filled the GPU."""

import contextlib
import gc
import pickle
import traceback

import torch

from .contract import Reason
from .failure import RecordingError
from .scratch import Scratch


def add_evidence(error: RecordingError, cause: BaseException | None, scratch: Scratch, worker: str) -> RecordingError:
    """Call while `cause` is alive: its frames hold the tensors that were in use."""
    if error.reason is not Reason.GPU_OUT_OF_MEMORY or not torch.cuda.is_initialized():
        return error
    scratch.snapshots.mkdir(exist_ok=True)
    name = f"{worker}.memory-snapshot.pickle"
    (scratch.snapshots / name).write_bytes(pickle.dumps(torch.cuda.memory._snapshot()))
    largest = "; ".join(largest_tensors("cuda", cause)) or "none"
    return RecordingError(error.reason, f"{error} Largest live tensors: {largest}. {name} has every block.")


def largest_tensors(device_type: str, cause: BaseException | None, count: int = 3) -> list[str]:
    # By type(), since isinstance would wake lazy proxies.
    everything = gc.get_objects()
    names: dict[int, str] = {}
    for frame, _ in traceback.walk_tb(cause.__traceback__ if cause else None):
        for name, value in frame.f_locals.items():
            names.setdefault(id(value), f"{name} in {frame.f_code.co_name}()")
    for module in (each for each in everything if issubclass(type(each), torch.nn.Module)):
        for name, value in (*vars(module).get("_parameters", {}).items(), *vars(module).get("_buffers", {}).items()):
            names[id(value)] = f"{type(module).__name__}.{name}"
    by_storage: dict[int, tuple[int, str]] = {}
    for tensor in (each for each in everything if type(each) in (torch.Tensor, torch.nn.Parameter)):
        if tensor.device.type != device_type:
            continue
        with contextlib.suppress(RuntimeError):  # Sparse, nested and vmapped tensors have no storage, or no shape.
            storage = tensor.untyped_storage()
            if id(tensor) in names or storage.data_ptr() not in by_storage:
                shape = f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"
                text = f"{storage.nbytes() / 2**20:,.0f} MiB {shape} {names.get(id(tensor), '')}".strip()
                by_storage[storage.data_ptr()] = (storage.nbytes(), text)
    return [text for _, text in sorted(by_storage.values(), reverse=True)[:count]]
