"""How much memory this process has, may have, and keeps between steps."""

import contextlib
import ctypes
import gc
import math
import os
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from .contract import ResidentMemory
from .device import peak_memory_mib

_LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_STATUS = Path("/proc/self/statm")


def host_mib() -> float:
    """Without mapped files, such as a dataset, which the system can take back."""
    try:
        _, resident, shared, *_ = map(int, _STATUS.read_bytes().split())
    except OSError:
        return peak_memory_mib(torch.device("cpu"))
    return (resident - shared) * _PAGE_BYTES / 2**20


class _HeapInfo(ctypes.Structure):
    """glibc's struct mallinfo2."""

    _fields_ = [
        (name, ctypes.c_size_t)
        for name in (
            "arena",
            "ordblks",
            "smblks",
            "hblks",
            "hblkhd",
            "usmblks",
            "fsmblks",
            "uordblks",
            "fordblks",
            "keepcost",
        )
    ]


_heap_info = getattr(ctypes.CDLL(None), "mallinfo2", None)
if _heap_info:
    _heap_info.restype = _HeapInfo


def heap_mib() -> float:
    """What malloc has handed out. Unlike resident memory, it does not swing with the gaps between tensors."""
    if not _heap_info:
        return math.nan
    info = _heap_info()
    return float(info.hblkhd + info.uordblks) / 2**20


def host_limit_mib() -> float:
    limits = [os.sysconf("SC_PHYS_PAGES") * _PAGE_BYTES]
    for path in _LIMIT_FILES:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(path.read_text()))
    return min(limits) / 2**20


class ResidentTensors:
    """Make it before the traced steps and read it after them: the trace shows only what they allocate."""

    def __init__(self, device: torch.device) -> None:
        # By type(), since isinstance would wake lazy proxies.
        found = [
            each
            for each in gc.get_objects()
            if issubclass(type(each), (torch.nn.Parameter, torch.nn.Module, torch.optim.Optimizer))
        ]
        self._device = device
        weights = [each for each in found if isinstance(each, torch.nn.Parameter)]
        for module in (each for each in found if isinstance(each, torch.nn.Module)):
            for kind in ("_parameters", "_buffers"):
                weights += [tensor for _, tensor in vars(module).get(kind, {}).items()]
        states = (state for each in found if isinstance(each, torch.optim.Optimizer) for state in _states(each))
        self._weights, self._state = self._bytes(weights), self._bytes(states)
        leaves = (each for each in weights if isinstance(each, torch.Tensor) and each.is_leaf)
        self._gradients = [weakref.ref(each.grad) for each in leaves if each.grad is not None]

    def read(self) -> ResidentMemory:
        return ResidentMemory(self._weights, self._bytes(gradient() for gradient in self._gradients), self._state)

    def _bytes(self, tensors: Iterable[Any]) -> int:
        storages = {}
        for tensor in tensors:
            tensor = getattr(tensor, "_local_tensor", tensor)  # This rank's shard of a DTensor.
            if isinstance(tensor, torch.Tensor) and tensor.device.type == self._device.type:
                with contextlib.suppress(RuntimeError, ValueError):  # Sparse and lazy tensors have no storage.
                    storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return sum(size for address, size in storages.items() if address)


def _states(optimizer: torch.optim.Optimizer) -> Iterable[Any]:
    states = list(vars(optimizer).get("state", {}).values())
    return (value for state in states if isinstance(state, dict) for value in state.values())
