"""Finds memory that grows from step to step."""

from typing import Literal

import numpy as np

from modelprofile.api.watch import Growth

from ..node_output import Recording
from ..recorder.contract import Phase
from .steps import Steps

_PARTS = 4
_FEWEST_READINGS = 8
_FEWEST_STEPS = 20
# Python's and glibc's own caches fill by about this much, a GPU's tensors by far less.
_SMALLEST_MIB = {"CPU": 32, "GPU": 4}


def find_growth(steps: Steps, recording: Recording) -> list[Growth]:
    found = (
        _growth(steps, recording.rank, "GPU", steps.rows["gpu_mib"], recording.gpu_limit_mib),
        _growth(steps, recording.rank, "CPU", steps.rows["host_mib"], recording.host_limit_mib),
    )
    return list(filter(None, found))


def _growth(
    steps: Steps, rank: int, device: Literal["CPU", "GPU"], mib: np.ndarray, limit: float | None
) -> Growth | None:
    # On one side of the trace, which takes memory of its own; the later one where it is long enough.
    sides = (np.isfinite(mib) & (steps.rows["phase"] == phase) for phase in (Phase.AFTER_TRACING, Phase.TIMED))
    read = next((side for side in map(np.flatnonzero, sides) if len(side) >= _FEWEST_READINGS), None)
    if read is None or read[-1] - read[0] < _FEWEST_STEPS:
        return None
    # The lowest of each part must rise, and keep rising: a cache levels off, and an epoch's results are let go.
    rises = np.diff([mib[part].min() for part in np.array_split(read, _PARTS)])
    if rises.sum() < _SMALLEST_MIB[device] or rises.min() < rises.mean() / 3:
        return None
    slope, used = float(np.polyfit(read, mib[read], 1)[0]), float(mib[read[-1]])
    if slope <= 0:
        return None
    return Growth(
        rank=rank,
        device=device,
        bytes_a_step=slope * 2**20,
        steps=int(read[-1] - read[0]),
        used_mi_b=used,
        limit_mi_b=limit,
        steps_to_limit=max(0, int((limit - used) / slope)) if limit else None,
    )
