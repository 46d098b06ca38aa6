"""Links a trace's tables: kernel to launch to operator, and all of them to steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from . import names
from .intervals import Intervals
from .nesting import NONE, Forest, distinct, pick
from .open_frames import drop_lines_of_open_frames
from .reading.columns import GpuWork, Ints, Mask, Spans, Trace
from .steps import find_steps

_QUEUED_NS = 1_000_000


@dataclass
class Shapes:
    """The distinct pairs of an operator's name and inputs."""

    name: Ints
    inputs: Ints
    of_operator: Ints


class LinkedTrace:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        tables = trace.tables
        self.is_open_frame = drop_lines_of_open_frames(trace)
        self.operators = Forest(tables.operators, ~trace.named(tables.operators, names.is_step))
        spans = self.operators.spans
        self.calls = tables.calls
        # By the midpoint, because old traces round calls and operators to microseconds on different clocks.
        self.call_owner = self.operators.innermost(self.calls.track, self.calls.start + self.calls.duration // 2)

        self.gpu = GpuWork.join([tables.kernels, tables.copies])
        self.is_kernel: Mask = np.arange(len(self.gpu)) < len(tables.kernels)
        self.is_collective: Mask = self.is_kernel & trace.named(self.gpu, names.is_collective_kernel)
        gpu_keys = _launch_key(self.gpu.correlation, self.gpu.external)
        self.launch = look_up(_launch_key(self.calls.correlation, self.calls.external), gpu_keys)
        self.gpu_owner = self._gpu_owners()
        self.launched_at = np.where(
            self.launch == NONE, pick(spans.start, self.gpu_owner), pick(self.calls.start, self.launch)
        )

        self.found_steps = find_steps(trace)
        self.steps = self.found_steps.spans
        timed: list[Spans] = [table for table in (tables.operators, self.calls, self.gpu) if len(table)]
        self.end = max((int(table.end.max()) for table in timed or [tables.frames]), default=0)
        self.window_start, self.window_end = self._windows()
        self.windows = Intervals.covering(self.window_start, self.window_end)

        self.is_compiling = self.operators.inside(trace.named(spans, names.is_compiling))
        self.gpu_is_compiling: Mask = np.append(self.is_compiling, False)[self.gpu_owner]
        self.in_steps, self.gpu_in_steps = self._in_steps()
        self.counted: Mask = self.in_steps & ~self.is_compiling
        """The operators that the tables count. Those that the compiler calls compute nothing of the model's."""
        self.gpu_counted: Mask = self.gpu_in_steps & ~self.gpu_is_compiling

    @property
    def on_gpu(self) -> bool:
        return len(self.gpu) > 0

    @cached_property
    def shapes(self) -> Shapes:
        spans, count = self.operators.spans, len(self.trace.labels)
        pairs, pair = distinct(spans.name.astype(np.int64) * count + spans.inputs)
        return Shapes(pairs // count, pairs % count, pair)

    @cached_property
    def is_label(self) -> Mask:
        spans = self.operators.spans
        marked = spans.annotation | self.trace.named(spans, names.is_known_label)
        return marked & ~self.trace.named(spans, names.is_compiled_region)

    @cached_property
    def is_computation(self) -> Mask:
        """Operators whose own time on a CPU is arithmetic. Time in a label but in no operator is Python's."""
        spans, named = self.operators.spans, self.trace.named
        computes = (named(spans, names.is_computation) & ~self.is_label) | named(spans, names.is_compiled_region)
        return computes & ~self.is_compiling & ~self.operators.inside(named(spans, names.is_host_collective))

    @cached_property
    def main_threads(self) -> Ints:
        """Those that take the steps or, without steps, the one that calls most operators outside autograd."""
        if len(self.steps):
            return np.flatnonzero(np.bincount(self.steps.track))
        spans = self.operators.spans
        forward = spans.track[~self.operators.inside(self.trace.named(spans, names.is_backward_root))]
        tracks = forward if len(forward) else self.calls.track
        return np.array([np.bincount(tracks).argmax()]) if len(tracks) else tracks

    def _gpu_owners(self) -> Ints:
        """Through the launch. "External id" is often wrong, so it serves only where the launches bear it out."""
        owner, launched, spans = pick(self.call_owner, self.launch), self.launch != NONE, self.operators.spans
        if launched.all():
            return owner
        named = look_up(spans.external, np.where(self.gpu.external > 0, self.gpu.external, NONE))
        named[pick(spans.start, named) > self.gpu.start] = NONE
        checked = launched & (owner != NONE)
        is_sound = np.count_nonzero(named[checked] == owner[checked]) >= 0.9 * np.count_nonzero(checked)
        return np.where(launched, owner, named) if is_sound else owner

    def _windows(self) -> tuple[Ints, Ints]:
        """Each step's own stretch of time. The host runs ahead of the GPU, so a step ends when its kernels do."""
        if not len(self.steps):
            cycles = np.array([(source.start, min(source.end, self.end)) for source in self.trace.sources])
            start = np.maximum(cycles[:, 0], self._end_of_untraced_work())
            return start, np.maximum(start, cycles[:, 1])
        step = np.searchsorted(self.steps.start, self.launched_at, side="right") - 1
        own = (self.launched_at != NONE) & (step != NONE) & (self.launched_at < self.steps.end[step])
        end = self.steps.end.copy()
        np.maximum.at(end, step[own], self.gpu.end[own])
        earlier = self.gpu.end[~own & (self.gpu.end <= self.gpu.start[own].min())] if own.any() else end[:0]
        edges = np.maximum.accumulate(np.append(max(earlier.max(initial=0), self._end_of_untraced_work()), end))
        return np.maximum(self.steps.start, edges[:-1]), edges[1:]

    def _end_of_untraced_work(self) -> int:
        """When the trace's first GPU work starts long after its launch, it was queued behind work that is not shown."""
        if not self.on_gpu or (launch := self.launch[first := self.gpu.start.argmin()]) == NONE:
            return 0
        return int(self.gpu.start[first]) if self.gpu.start[first] - self.calls.end[launch] > _QUEUED_NS else 0

    def _in_steps(self) -> tuple[Mask, Mask]:
        """GPU work belongs to the step that launched it or, with no launch in the trace, to the one that it ran in."""
        spans, gpu = self.operators.spans, self.gpu
        if not len(self.steps):
            return np.ones(len(spans), bool), np.ones(len(gpu), bool)
        on_host = Intervals.of(self.steps)
        ran_inside = self.windows.contains(gpu.start + gpu.duration // 2)
        launched_inside = on_host.contains(self.launched_at)
        return on_host.contains(spans.start), np.where(self.launched_at == NONE, ran_inside, launched_inside)


def _launch_key(correlation: Ints, external: Ints) -> Ints:
    """Some ROCm traces have no correlation, and give a launch and its kernel one "External id" instead."""
    return np.where((correlation < 0) & (external > 0), external | 1 << 62, correlation)


def look_up(keys: Ints, wanted: Ints) -> Ints:
    """The last row of `keys` that holds each wanted key, or NONE; a negative key is a missing one."""
    order = np.argsort(keys, kind="stable")
    rows = pick(order, np.searchsorted(keys[order], wanted, side="right") - 1)
    return np.where((wanted >= 0) & (pick(keys, rows) == wanted), rows, NONE)
