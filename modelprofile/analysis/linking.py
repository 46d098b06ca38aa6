"""Links a trace's tables: kernel to launch to operator, and all of them to steps."""

import numpy as np

from . import names
from .nesting import NONE, Forest, pick
from .reading.columns import GpuWork, Ints, Mask, Spans, Trace


class LinkedTrace:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        tables = trace.tables
        is_step = trace.named(tables.operators, names.is_step)
        self.operators = Forest(tables.operators, ~is_step)
        self.calls = tables.calls
        # By the midpoint, because old traces round calls and operators to microseconds on different clocks.
        self.call_owner = self.operators.innermost(self.calls.track, self.calls.start + self.calls.duration // 2)

        self.gpu = GpuWork.join([tables.kernels, tables.copies])
        self.is_kernel: Mask = np.arange(len(self.gpu)) < len(tables.kernels)
        self.is_collective: Mask = self.is_kernel & trace.named(self.gpu, names.is_collective_kernel)
        # Not by "External id", which is often absent or wrong.
        self.launch = look_up(self.calls.correlation, self.gpu.correlation)
        self.gpu_owner = pick(self.call_owner, self.launch)

        self.step_rows = self._real_steps(np.flatnonzero(is_step))
        self.steps = tables.operators[self.step_rows]
        timed: list[Spans] = [table for table in (tables.operators, self.calls, self.gpu) if len(table)]
        self.end = max((int(table.end.max()) for table in timed or [tables.frames]), default=0)
        self.window_start, self.window_end = self._windows()

    @property
    def on_gpu(self) -> bool:
        return len(self.gpu) > 0

    def _real_steps(self, rows: Ints) -> Ints:
        table = self.trace.tables.operators
        if not len(rows):
            return rows
        rows = rows[np.argsort(table.start[rows], kind="stable")]
        steps = table[rows]
        # A step that starts inside another is the same one, marked on a second thread.
        rows = rows[np.append(True, steps.start[1:] + steps.duration[1:] // 2 >= np.maximum.accumulate(steps.end)[:-1])]
        steps = table[rows]
        # Calling step() just before the profiler stops leaves a last sliver of a step with nothing in it.
        begun = np.sort(self.operators.spans.start)
        is_empty = np.searchsorted(begun, steps.start) == np.searchsorted(begun, steps.end)
        is_brief = steps.duration * 10 < np.append(0, steps.duration[:-1])
        is_last = np.append(steps.start[1:] - steps.end[:-1] > steps.duration[:-1] * 10, True)
        real: Ints = rows[~(is_empty & is_brief & is_last)]
        return real

    def _windows(self) -> tuple[Ints, Ints]:
        """Each step's own stretch of time. The host runs ahead of the GPU, so a step ends when its kernels do."""
        if not len(self.steps):
            return np.array([0]), np.array([self.end])
        launched = pick(self.calls.start, self.launch)
        step = np.searchsorted(self.steps.start, launched, side="right") - 1
        own = (self.launch != NONE) & (step != NONE) & (launched < self.steps.end[step])
        end = self.steps.end.copy()
        np.maximum.at(end, step[own], self.gpu.end[own])
        earlier = self.gpu.end[~own & (self.gpu.end <= self.gpu.start[own].min())] if own.any() else end[:0]
        edges = np.maximum.accumulate(np.append(earlier.max(initial=0), end))
        return np.maximum(self.steps.start, edges[:-1]), edges[1:]


def look_up(keys: Ints, wanted: Ints) -> Ints:
    """The last row of `keys` that holds each wanted key, or NONE; a negative key is a missing one."""
    order = np.argsort(keys, kind="stable")
    rows = pick(order, np.searchsorted(keys[order], wanted, side="right") - 1)
    return np.where((wanted >= 0) & (pick(keys, rows) == wanted), rows, NONE)
