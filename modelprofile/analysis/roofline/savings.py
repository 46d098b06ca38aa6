"""The time that fusing operators, fusing attention or mending one slow operator could save."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .. import names
from ..linking import LinkedTrace
from ..nesting import NONE, sum_by
from ..reading.arguments import parse_arguments
from ..reading.columns import Ints, Mask
from ..self_times import SelfTimes
from .calls import BOUNDS, ModelledCalls, gpu_time_by_call
from .work import Family, Work

Cause = Literal["Misaligned", "Strided", "Layout"]
_FUSIBLE = (Family.ELEMENTWISE, Family.COPY, Family.REDUCTION, Family.NORM, Family.SOFTMAX)
_USUAL_SHARE, _FUSED_ATTENTION_SHARE = 0.5, 0.3
"""The share of its roof that a sound kernel is taken to reach. One that reaches under half of that is slow."""
_ATTENTION_REACH = 12
_FEWEST_CPU_ELEMENTS = 1 << 16
_LONGEST_VIEW_NS = 20_000


@dataclass
class Saving:
    """Microseconds over all steps."""

    time_us: float
    saved_us: float
    calls: int
    operators: list[str]
    """The costliest first."""
    shapes: str
    """Of the costliest call."""


@dataclass
class SlowCalls:
    saving: Saving
    roof_share: float
    bound: str
    cause: Cause | None
    misaligned: int | None


@dataclass
class Savings:
    fusion: Saving | None = None
    attention: Saving | None = None
    slow: SlowCalls | None = None


def find_savings(linked: LinkedTrace, own: SelfTimes, calls: ModelledCalls) -> Savings:
    if not len(calls.row):
        return Savings()
    eager = _eager_calls(linked, own, calls)
    in_attention, attention_saved = _attention(linked, calls, eager)
    fused, fusion_saved = _fusion(linked, own, calls, eager & ~in_attention)
    is_softmax = calls.each("family") == Family.SOFTMAX
    return Savings(
        _saving(linked, calls, fused, fusion_saved, fused),
        _saving(linked, calls, in_attention, attention_saved, in_attention & is_softmax),
        _slowest(linked, calls, ~in_attention),
    )


def _saving(linked: LinkedTrace, calls: ModelledCalls, chosen: Mask, saved: float, examples: Mask) -> Saving | None:
    if saved <= 0:
        return None
    spans, labels = linked.operators.spans, linked.trace.labels
    time = np.bincount(spans.name[calls.holder[chosen]], calls.time[chosen])
    costliest = [labels[name] for name in np.argsort(-time)[:3].tolist() if time[name]]
    arguments = parse_arguments(labels[spans.inputs[calls.row[np.argmax(calls.time * examples)]]])
    shapes = ", ".join(each.describe() for each in arguments[:3] if each.dims)
    return Saving(float(time.sum()) / 1000, saved / 1000, int(chosen.sum()), costliest, shapes)


def _eager_calls(linked: LinkedTrace, own: SelfTimes, calls: ModelledCalls) -> Mask:
    """None of a model that is mostly compiled: what the compiler left apart, compiling again will not fuse."""
    spans, named = linked.operators.spans, linked.trace.named
    compiled = linked.operators.inside(named(spans, names.is_compiled_region))
    if compiled.any():
        is_mostly = own.device[compiled & linked.counted].sum() >= 0.5 * own.device[linked.counted].sum()
    else:
        is_mostly = named(spans, names.is_inductor_kernel).any() or named(linked.gpu, names.is_inductor_kernel).any()
    eager: Mask = ~compiled[calls.row] & (not is_mostly)
    return eager


def _attention(linked: LinkedTrace, calls: ModelledCalls, eager: Mask) -> tuple[Mask, float]:
    """A softmax between two products, with all three as large as the scores, and what lies between them."""
    family, elements = calls.each("family"), calls.each("elements")
    spans, count = linked.operators.spans, len(family)
    softmaxes = np.flatnonzero((family == Family.SOFTMAX) & eager)
    # A classifier's softmax lies between products too, once backward follows, but those are not batched.
    is_batched = linked.trace.named(spans, lambda name: "bmm" in name)[calls.row]
    inside = np.zeros(count, bool)
    if not len(softmaxes) or not is_batched.any():
        return inside, 0
    offsets = np.arange(1, _ATTENTION_REACH + 1)
    sides = [np.clip(softmaxes[:, None] + sign * offsets, 0, count - 1) for sign in (-1, 1)]
    alike = [elements[side] == elements[softmaxes, None] for side in sides]
    ends = [same & is_batched[side] for side, same in zip(sides, alike, strict=True)]
    is_attention = ends[0].any(axis=1) & ends[1].any(axis=1)
    inside[softmaxes[is_attention]] = True
    for side, same, end in zip(sides, alike, ends, strict=True):
        inside[side[same & (offsets <= end.argmax(axis=1, keepdims=True) + 1) & is_attention[:, None]]] = True
    products = inside & is_batched
    # A CPU's peak was measured, so unlike a data sheet's it can be reached.
    share = _FUSED_ATTENTION_SHARE if linked.on_gpu else _USUAL_SHARE
    fused = np.fmin(calls.time[products], calls.compute_floor[products] / share)
    return inside, float(calls.time[inside].sum() - fused.sum())


def _fusion(linked: LinkedTrace, own: SelfTimes, calls: ModelledCalls, allowed: Mask) -> tuple[Mask, float]:
    """Fused, a chain of operators neither writes nor reads the results that pass between them."""
    family, elements, size, written = map(calls.each, ("family", "elements", "bytes", "written"))
    fusible = allowed & np.isin(family, _FUSIBLE)
    if not linked.on_gpu:
        # Calls on small tensors cost their dispatch, which shrinks without tracing and is HostBound's subject.
        allowed = allowed & (elements >= _FEWEST_CPU_ELEMENTS)
    run = _runs(linked, own, calls, fusible)
    # Within a run, calls on tensors of one size follow each other, whatever small ones lie between.
    order = np.flatnonzero(fusible & allowed)
    order = order[np.lexsort((elements[order], run[order]))]
    first, second = order[:-1], order[1:]
    reads = np.array([(*work.reads, NONE, NONE, NONE)[:3] for work in calls.works], float)[calls.work[second]]
    feeds = (run[first] == run[second]) & (elements[first] == elements[second])
    chain = np.cumsum(np.append(True, ~feeds))[: len(order)] - 1
    feeds &= (reads == written[first, None]).any(axis=1)
    # Equal copies in a row are those of different tensors, such as each weight's.
    feeds &= (calls.work[first] != calls.work[second]) | (family[first] != Family.COPY)
    fused = np.zeros(len(family), bool)
    fused[first[feeds]] = fused[second[feeds]] = True
    if not fused.any():
        return fused, 0
    time, moved = (np.bincount(chain, values[order] * fused[order]) for values in (calls.time, size))
    largest = np.zeros(len(moved))
    np.maximum.at(largest, chain, size[order] * fused[order])
    remaining = np.maximum(moved - np.bincount(chain[:-1], 2 * written[first] * feeds, len(moved)), largest)
    return fused, float((time * (1 - remaining / np.maximum(moved, 1))).sum())


def _runs(linked: LinkedTrace, own: SelfTimes, calls: ModelledCalls, fusible: Mask) -> Ints:
    """Numbers the stretches of calls that no other work, no other thread and no step's end interrupts."""
    spans = linked.operators.spans
    is_work = own.device > (0 if linked.on_gpu else _LONGEST_VIEW_NS)
    is_fusible = np.append(fusible, False)[calls.call_of_operator]
    wraps_fusible = linked.operators.totals(own.device * is_fusible) > own.device
    interrupts = (is_work & ~is_fusible & ~wraps_fusible) | (np.diff(spans.track, prepend=NONE) != 0)
    interrupts[calls.row[~fusible]] = True
    steps = np.searchsorted(linked.steps.start, spans.start[calls.row])
    run: Ints = np.cumsum(interrupts)[calls.row] + np.cumsum(np.diff(steps, prepend=0) != 0)
    return run


def _slowest(linked: LinkedTrace, calls: ModelledCalls, allowed: Mask) -> SlowCalls | None:
    """Of the operators far below their roof, the one with most to gain from mending one cause."""
    count = len(calls.works)
    judged = np.where(allowed & (calls.bound != NONE) & (calls.bound != BOUNDS.index("Latency")), calls.work, NONE)
    time, floor = sum_by(judged, calls.time, count), sum_by(judged, np.nan_to_num(calls.floor), count)
    is_attention = np.array([work.family == Family.ATTENTION for work in calls.works])
    mended = floor / np.where(is_attention, _FUSED_ATTENTION_SHARE, _USUAL_SHARE)
    slow = np.flatnonzero(2 * mended < time).tolist()
    if not slow:
        return None
    converting = gpu_time_by_call(linked, calls, linked.trace.named(linked.gpu, names.changes_layout))
    converts = sum_by(judged, converting, count) > 0.2 * time
    causes = {work: _cause(calls.works[work], converts[work], linked.on_gpu) for work in slow}
    name = np.zeros(count, int)
    name[calls.work] = linked.operators.spans.name[calls.holder]
    gains: Counter[tuple[int, Cause | None]] = Counter()
    for work in slow:
        # What a CPU's caches and threads allow varies too much for a low share alone to be a fault.
        if linked.on_gpu or causes[work]:
            gains[name[work], causes[work]] += time[work] - mended[work]
    if not gains:
        return None
    worst, saved = gains.most_common(1)[0]
    chosen = np.isin(judged, [work for work in slow if (name[work], causes[work]) == worst])
    saving, example = _saving(linked, calls, chosen, float(saved), chosen), np.argmax(calls.time * chosen)
    assert saving
    share = float(calls.floor[chosen].sum() / calls.time[chosen].sum())
    return SlowCalls(saving, share, BOUNDS[calls.bound[example]], worst[1], calls.works[calls.work[example]].misaligned)


def _cause(work: Work, converts_layout: bool, on_gpu: bool) -> Cause | None:
    if converts_layout:
        return "Layout"
    if work.strided:
        return "Strided"
    return "Misaligned" if work.misaligned and on_gpu else None
