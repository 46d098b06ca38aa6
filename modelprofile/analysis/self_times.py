"""The time of each operator call that belongs to nothing inside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .linking import LinkedTrace
from .nesting import NONE, Forest, sum_by
from .reading.columns import Floats, Ints, Mask
from .rows import microseconds


@dataclass
class SelfTimes:
    """In nanoseconds."""

    cpu: Floats
    gpu: Floats | None
    counted: Mask

    @classmethod
    def of(cls, linked: LinkedTrace) -> "SelfTimes":
        forest = linked.operators
        duration, count = forest.spans.duration, len(forest.spans)
        calls = Forest(linked.calls)
        # A driver call inside a runtime call is already part of it.
        outer = calls.rows[calls.parent == NONE]
        in_calls = sum_by(linked.call_owner[outer], linked.calls.duration[outer], count)
        cpu = np.maximum(duration - sum_by(forest.parent, duration, count) - in_calls, 0)
        gpu = sum_by(linked.gpu_owner, linked.gpu.duration * linked.gpu_counted, count) if linked.on_gpu else None
        return cls(cpu, gpu, linked.counted)

    @property
    def device(self) -> Floats:
        """On the GPU where there is one, else on the CPU."""
        return self.cpu if self.gpu is None else self.gpu

    def by_group(self, group: Ints, groups: int, most: int | None = None) -> tuple[Ints, dict[str, list[Any]]]:
        """The costliest groups within the steps, and their fields of a Cost."""
        group = np.where(self.counted, group, NONE)
        calls = np.bincount(group + 1, minlength=groups + 1)[1:]
        cpu = sum_by(group, self.cpu, groups)
        gpu = None if self.gpu is None else sum_by(group, self.gpu, groups)
        used = np.flatnonzero(calls)
        top = used[np.lexsort((-cpu[used],) if gpu is None else (-cpu[used], -gpu[used]))][:most]
        columns = {"calls": calls[top].tolist(), "self_cpu_us": microseconds(cpu[top])}
        return top, columns if gpu is None else columns | {"self_gpu_us": microseconds(gpu[top])}
