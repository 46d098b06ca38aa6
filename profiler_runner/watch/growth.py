"""Finds memory that grows from step to step."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from modelprofile.api.watch import Growth

from ..node_output import Recording
from ..recorder.contract import Phase
from .steps import Floats, Steps

# Resident memory wanders by hundreds of MiB in a healthy script, so it has to rise more often.
_PARTS = {"gpu_mib": 4, "heap_mib": 4, "host_mib": 10}
_FEWEST_STEPS = 20
# Python's and glibc's own caches fill by about this much, a GPU's tensors by far less.
_SMALLEST_MIB = {"gpu_mib": 4, "heap_mib": 32, "host_mib": 64}


def find_growth(steps: Steps, recording: Recording) -> list[Growth]:
    def growth(device: Literal["CPU", "GPU"], column: str, used: str, limit: float | None) -> Growth | None:
        if not len(read := _readings(steps, column)) or not _keeps_rising(steps.rows[column][read], column):
            return None
        slope, now = float(np.polyfit(read, steps.rows[column][read], 1)[0]), float(steps.rows[used][read[-1]])
        if slope <= 0 or not np.isfinite(now):
            return None
        return Growth(
            rank=recording.rank,
            device=device,
            bytes_a_step=slope * 2**20,
            steps=int(read[-1] - read[0]),
            used_mi_b=now,
            limit_mi_b=limit,
            steps_to_limit=max(0, int((limit - now) / slope)) if limit else None,
        )

    # The heap is the sharper measure, but lacks Python's small objects and other allocators' memory.
    on_host = (growth("CPU", column, "host_mib", recording.host_limit_mib) for column in ("heap_mib", "host_mib"))
    on_gpu = growth("GPU", "gpu_mib", "gpu_mib", recording.gpu_limit_mib)
    return list(filter(None, (on_gpu, next(filter(None, on_host), None))))


def _readings(steps: Steps, column: str) -> NDArray[np.intp]:
    """On one side of the trace, which takes memory of its own; the later one where it is long enough."""
    for phase in (Phase.AFTER_TRACING, Phase.TIMED):
        read = np.flatnonzero(np.isfinite(steps.rows[column]) & (steps.rows["phase"] == phase))
        if len(read) >= 2 * _PARTS[column] and read[-1] - read[0] >= _FEWEST_STEPS:
            return read
    return read[:0]


def _keeps_rising(mib: Floats, column: str) -> bool:
    """The lowest of each part must rise, by much the same: a cache levels off, and an epoch's results are let go."""
    rises = np.diff([part.min() for part in np.array_split(mib, _PARTS[column])])
    return bool(rises.sum() >= _SMALLEST_MIB[column] and rises.min() >= rises.mean() / 3)
