"""The calls whose work is known, each with its time and the least time that the device needs for it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...api.peaks import Peaks
from .. import names
from ..linking import LinkedTrace
from ..nesting import NONE, pick, sum_by
from ..reading.columns import Floats, Ints, Mask
from ..self_times import SelfTimes
from .counting import count_all, model_of
from .work import Family, Work

BOUNDS = ("Compute", "Memory", "Latency")
_LATENCY_NS = 3000
"""Starting a kernel or an operator takes about this long, so less work than this says nothing about the roofs."""
_WORD_OF_FAMILY = {Family.CONVOLUTION: "conv", Family.ATTENTION: "attention"}


@dataclass
class ModelledCalls:
    """One entry for each call, thread by thread in the order of time. Times are nanoseconds."""

    works: list[Work]
    work: Ints
    """Which of `works`."""
    row: Ints
    """The operator whose arguments were counted."""
    holder: Ints
    """The operator that has the time, such as aten::cudnn_convolution inside aten::_convolution."""
    time: Floats
    call_of_operator: Ints
    """For each operator, the call that its self time is part of, or NONE."""
    compute_floor: Floats
    """NaN without the peak."""
    memory_floor: Floats
    precisions: set[str] = field(default_factory=set)
    """Those whose peaks the matrix calls were held against."""
    _figures: dict[str, Floats] = field(default_factory=dict)

    def each(self, figure: str) -> Floats:
        """A figure of Work, for each call."""
        if figure not in self._figures:
            self._figures[figure] = np.array([getattr(work, figure) for work in self.works], float)[self.work]
        return self._figures[figure]

    @cached_property
    def is_matrix(self) -> Mask:
        return self.each("is_matrix") > 0

    @cached_property
    def floor(self) -> Floats:
        """Data in a cache moves faster than memory allows, so a call's floor is at most its time."""
        floor: Floats = np.minimum(np.maximum(self.compute_floor, self.memory_floor), self.time)
        return floor

    @cached_property
    def bound(self) -> Ints:
        """An index of BOUNDS, or NONE."""
        compute, memory = self.compute_floor, self.memory_floor
        cases = [np.isnan(self.floor), np.maximum(compute, memory) < _LATENCY_NS, memory > compute]
        return np.select(cases, [NONE, BOUNDS.index("Latency"), BOUNDS.index("Memory")], BOUNDS.index("Compute"))


def model_calls(linked: LinkedTrace, own: SelfTimes, peaks: Peaks | None, *, timed: bool) -> ModelledCalls:
    """`timed` is False when times cannot be trusted, which leaves no call."""
    forest = linked.operators
    works, work = _count(linked, linked.counted & timed)
    is_matrix = np.array([*(each.is_matrix for each in works), False])[work]
    # A product has all that runs inside it, such as the copy of its bias.
    outer = is_matrix & ~np.append(forest.inside(is_matrix), False)[forest.parent]
    call_row = forest.inherited(np.where(outer, np.arange(len(work)), NONE))
    alone = np.flatnonzero((work != NONE) & (call_row == NONE) & _does_own_work(linked, works, work))
    call_row[alone] = alone
    time = sum_by(call_row, own.device, len(work))
    row = np.flatnonzero(time > 0)
    call = np.full(len(work) + 1, NONE)
    call[row] = np.arange(len(row))
    unknown = np.full(len(row), np.nan)
    calls = ModelledCalls(works, work[row], row, row.copy(), time[row], call[call_row], unknown, unknown)
    _find_holders(linked, own, calls)
    if peaks:
        calls.compute_floor, calls.precisions = _compute_floors(linked, calls, peaks)
        calls.memory_floor = calls.each("bytes") / (peaks.memory_gb_per_second or np.nan)
    return calls


def gpu_time_by_call(linked: LinkedTrace, calls: ModelledCalls, chosen: Mask) -> Floats:
    """The time of the chosen GPU work in each call."""
    call = pick(calls.call_of_operator, linked.gpu_owner[chosen])
    return sum_by(call, linked.gpu.duration[chosen], len(calls.row))


def _count(linked: LinkedTrace, chosen: Mask) -> tuple[list[Work], Ints]:
    """The distinct works, and each operator's or NONE."""
    labels, shapes = linked.trace.labels, linked.shapes
    wanted = np.flatnonzero(
        np.bincount(shapes.of_operator[chosen & linked.trace.named(linked.operators.spans, model_of)])
    )
    pairs = zip(shapes.name[wanted].tolist(), shapes.inputs[wanted].tolist(), strict=True)
    counted = count_all([(labels[name], labels[inputs]) for name, inputs in pairs])
    works = list(filter(None, counted))
    work = np.full(len(shapes.name), NONE)
    work[wanted[np.array([each is not None for each in counted], bool)]] = np.arange(len(works))
    return works, np.where(chosen, work[shapes.of_operator], NONE)


def _does_own_work(linked: LinkedTrace, works: list[Work], work: Ints) -> Mask:
    """Not a wrapper, as aten::relu is of aten::clamp_min, and not a copy over a link, which has other limits."""
    forest = linked.operators
    if linked.on_gpu:
        does = np.ones(len(work) + 1, bool)
        does[linked.gpu_owner[linked.trace.named(linked.gpu, names.leaves_device)]] = False
        return does[:-1]
    size = np.array([*(each.bytes for each in works), 0], float)[work]
    is_leaf: Mask = forest.totals(size) - size < size / 2
    return is_leaf


def _find_holders(linked: LinkedTrace, own: SelfTimes, calls: ModelledCalls) -> None:
    family = np.append(calls.each("family"), NONE)[calls.call_of_operator]
    for wanted, word in _WORD_OF_FAMILY.items():
        if np.any(inside := family == wanted):
            named = linked.trace.named(linked.operators.spans, lambda name, word=word: word in name)  # type: ignore[misc]
            rows = np.flatnonzero(inside & named)
            rows = rows[np.argsort(own.device[rows], kind="stable")]
            calls.holder[calls.call_of_operator[rows]] = rows  # The last, which has most time, stays.


def _compute_floors(linked: LinkedTrace, calls: ModelledCalls, peaks: Peaks) -> tuple[Floats, set[str]]:
    def tflops(work: Work) -> float:
        return peaks.tflops(work.dtype) or (np.nan if work.is_matrix else np.inf)

    flops = calls.each("flops")
    floor: Floats = flops / np.array([tflops(work) * 1000 for work in calls.works])[calls.work]
    is_float32 = calls.is_matrix & np.array([work.dtype == "float32" for work in calls.works], bool)[calls.work]
    is_tf32 = np.zeros(len(floor), bool)
    if linked.on_gpu and peaks.tfloat32_tflops and is_float32.any():
        # Arguments do not show TF32. The kernel's name does, or else a speed that float32 cannot reach.
        says_tf32, says_plain = (
            gpu_time_by_call(linked, calls, linked.trace.named(linked.gpu, says)) > 0
            for says in (names.allows_tf32, names.is_plain_matrix_work)
        )
        is_tf32 = is_float32 & (says_tf32 | (~says_plain & (floor > calls.time)))
        floor = np.where(is_tf32, flops / (peaks.tfloat32_tflops * 1000), floor)
    used = np.flatnonzero(np.bincount(calls.work[calls.is_matrix & ~is_tf32])).tolist()
    return floor, {calls.works[work].dtype for work in used} | ({"tfloat32"} if is_tf32.any() else set())
