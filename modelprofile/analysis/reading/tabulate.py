"""Turns decoded events into columns. Most of the time of an analysis is spent here and in the decoder."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from operator import attrgetter
from typing import Any, Protocol, TypeVar

import numpy as np

from .columns import CPU_DEVICE, INPUTS_SEPARATOR, Allocations, Calls, GpuWork, Ints, Operators, Spans, Tables
from .events import KIND_OF_CATEGORY, LABEL_CATEGORY, Args, Event, Kind, Message

OUT_OF_MEMORY_EVENT = "[OutOfMemory]"
# Scalar arguments would make nearly every call distinct, so they are kept only where FLOPs or bytes depend on them.
_NEEDS_VALUES = ("convolution", "attention", "pool", "::sum", "::mean", "dense_backward", "index_select", "triton_")
_LATEST_MICROSECOND = 4e15


class Categorised(Protocol):
    cat: str


AnyEvent = TypeVar("AnyEvent", bound=Categorised)


def sort_by_kind(events: list[AnyEvent]) -> dict[Kind, list[AnyEvent]]:
    by_kind: dict[Kind, list[AnyEvent]] = {kind: [] for kind in Kind}
    known = {category: by_kind[kind] for category, kind in KIND_OF_CATEGORY.items()}
    by_category = defaultdict(lambda: by_kind[Kind.UNKNOWN], known)
    for event in events:
        by_category[event.cat].append(event)
    return by_kind


class Labels:
    """Gives each distinct value a number."""

    def __init__(self) -> None:
        self._numbers: defaultdict[Hashable, int] = defaultdict(itertools.count().__next__)

    def number(self, values: Iterable[Hashable]) -> Ints:
        return np.fromiter(map(self._numbers.__getitem__, values), np.int32)

    def values(self) -> list[Any]:
        return list(self._numbers)


class _ValueUsers(dict[str, bool]):
    def __missing__(self, name: str) -> bool:
        self[name] = any(word in name for word in _NEEDS_VALUES)
        return self[name]


_uses_values = _ValueUsers()
_thread_of = attrgetter("pid", "tid")


def tabulate(events: list[Event], labels: Labels, unknown: Counter[str]) -> Tables:
    by_kind = sort_by_kind(events)
    unknown.update(event.cat for event in by_kind[Kind.UNKNOWN] if _is_device_work(event))
    calls, frames = by_kind[Kind.CALL], by_kind[Kind.FRAME]
    return Tables(
        _operators(by_kind[Kind.OPERATOR], labels),
        Calls(*_host_spans(calls, labels), *_links(calls)),
        _gpu_work(by_kind[Kind.KERNEL], labels),
        _gpu_work(by_kind[Kind.COPY], labels),
        Spans(*_host_spans(frames, labels)),
        _allocations(by_kind[Kind.INSTANT], labels),
    )


def _operators(events: list[Event], labels: Labels) -> Operators:
    arguments = [event.args for event in events]
    join = INPUTS_SEPARATOR.join
    inputs = [
        join((args.dims, args.types, args.strides, args.values if _uses_values[event.name] else b"[]"))
        for event, args in zip(events, arguments, strict=True)
    ]
    return Operators(
        *_host_spans(events, labels),
        labels.number(inputs),
        labels.number([args.stack for args in arguments]),
        labels.number([args.module for args in arguments]),
        _integers([args.sequence for args in arguments]),
        _integers([args.external for args in arguments]),
        np.array([event.cat == LABEL_CATEGORY for event in events], bool),
    )


def _is_device_work(event: Event) -> bool:
    is_linked = event.args.device is not None or event.args.correlation >= 0
    return event.dur > 0 and (is_linked or any(word in event.cat.lower() for word in ("kernel", "hpu", "npu", "tpu")))


def _links(events: list[Event]) -> tuple[Ints, Ints]:
    return _integers([each.args.correlation for each in events]), _integers([each.args.external for each in events])


def _message(args: Args) -> Message:
    dtype = bytes(args.dtype).decode().strip('"')
    return Message(args.collective, max(args.elements_in, args.elements_out), dtype, args.group_size, bytes(args.group))


def _gpu_work(events: list[Event], labels: Labels) -> GpuWork:
    devices = [event.args.device or 0 for event in events]
    return GpuWork(
        *_spans(events, labels, _integers(devices)),
        *_links(events),
        labels.number([_message(event.args) if event.args.collective else None for event in events]),
        _integers([event.args.bytes for event in events]),
    )


def _allocations(instants: list[Event], labels: Labels) -> Allocations:
    events = [event for event in instants if event.args.allocated >= 0]
    devices = [event.args.device_id if event.args.device_type else CPU_DEVICE for event in events]
    return Allocations(
        *_spans(events, labels, _integers(devices)),
        _integers([event.args.allocated for event in events]),
        _integers([event.args.reserved for event in events]),
    )


def _host_spans(events: list[Event], labels: Labels) -> tuple[Ints, Ints, Ints, Ints]:
    return _spans(events, labels, labels.number(map(_thread_of, events)))


def _spans(events: list[Event], labels: Labels, track: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    start = _nanoseconds([event.ts for event in events])
    end = start + _nanoseconds([event.dur for event in events])
    return labels.number([event.name for event in events]), track, start, end


def _integers(values: list[int]) -> Ints:
    return np.fromiter(values, np.int64, len(values))


def _nanoseconds(microseconds: list[float]) -> Ints:
    # The whole part is scaled as an integer: microseconds since 1970, times 1000, are too large for a float.
    times = np.fromiter(microseconds, np.float64, len(microseconds))
    times = np.fmin(np.fmax(times, 0), _LATEST_MICROSECOND)
    whole = times.astype(np.int64)
    nanoseconds: Ints = whole * 1000 + np.rint((times - whole) * 1000).astype(np.int64)
    return nanoseconds
