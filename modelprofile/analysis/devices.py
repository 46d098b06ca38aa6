"""Tables about the hardware: kernels, each GPU's busy share, and memory."""

import numpy as np

from ..api.report import Device, Kernel, Memory
from . import names
from .intervals import Intervals
from .linking import LinkedTrace
from .nesting import distinct
from .peak_memory import find_peak_contents
from .reading.columns import CPU_DEVICE
from .rows import microseconds

_MEMORY_POINTS = 500


def tabulate_kernels(linked: LinkedTrace) -> list[Kernel]:
    trace, kernels = linked.trace, linked.gpu[linked.is_kernel & linked.gpu_counted]
    calls, time = np.bincount(kernels.name), np.bincount(kernels.name, kernels.duration)
    used = np.flatnonzero(calls)
    return [
        Kernel(
            name=trace.labels[name],
            calls=int(calls[name]),
            gpu_us=time[name] / 1000,
            tensor_cores=names.uses_tensor_cores(trace.labels[name]),
        )
        for name in used[np.argsort(-time[used], kind="stable")]
    ]


def tensor_core_share(kernels: list[Kernel]) -> float | None:
    computing = [kernel for kernel in kernels if not names.is_collective_kernel(kernel.name)]
    total = sum(kernel.gpu_us for kernel in computing)
    if not total or sum(kernel.gpu_us for kernel in computing if kernel.tensor_cores is None) > 0.1 * total:
        return None
    return sum(kernel.gpu_us for kernel in computing if kernel.tensor_cores) / total


def tabulate_devices(linked: LinkedTrace, elapsed: int) -> list[Device]:
    """The GPUs that did any work."""
    devices = []
    for device in distinct(linked.gpu.track)[0].tolist():
        work = Intervals.of(linked.gpu, linked.gpu.track == device)
        busy = int(work.within(linked.window_start, linked.window_end).sum())
        name = known.name if (known := linked.trace.device(device)) else None
        devices.append(Device(id=device, name=name or None, busy_us=busy / 1000, busy_share=busy / (elapsed or 1)))
    return devices


def tabulate_memory(linked: LinkedTrace, in_detail: bool) -> list[Memory]:
    trace = linked.trace
    capacities = {device.id: device.total_global_mem for device in trace.devices}
    everywhere, curves = trace.tables.allocations, []
    for device in distinct(everywhere.track)[0][::-1].tolist():
        rows = np.flatnonzero(everywhere.track == device)
        events = everywhere[rows[np.argsort(everywhere.start[rows], kind="stable")]]
        points = np.arange(0, len(events), -(-len(events) // _MEMORY_POINTS))
        curves.append(
            Memory(
                device="CPU" if device == CPU_DEVICE else f"GPU {device}",
                peak_allocated_bytes=int(events.allocated.max()),
                peak_reserved_bytes=max(int(events.reserved.max()), 0) or None,
                capacity_bytes=capacities.get(device) or None,
                times_us=microseconds(events.start[points]),
                allocated_bytes=np.maximum.reduceat(events.allocated, points).tolist(),
                at_peak=find_peak_contents(linked, events) if in_detail else None,
            )
        )
    return curves
