"""Turns decoded events into columns. Most of the time of an analysis is spent here and in the decoder."""

import itertools
import struct
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from .columns import CPU_DEVICE, INPUTS_SEPARATOR, Allocations, Calls, GpuWork, Ints, Operators, Spans, Tables
from .events import KIND_OF_CATEGORY, LABEL_CATEGORY, NO_LIST, Args, Event, Kind, Message

OUT_OF_MEMORY_EVENT = "[OutOfMemory]"
# Scalar arguments would make nearly every call distinct, so they are kept only where FLOPs or bytes depend on them.
_NEEDS_VALUES = ("convolution", "attention", "pool", "::sum", "::mean", "dense_backward", "index_select", "triton_")
_NO_INPUTS = INPUTS_SEPARATOR.join([NO_LIST] * 4)
_LATEST_MICROSECOND = 4e15


class Categorised(Protocol):
    cat: str


def sort_by_kind[AnyEvent: Categorised](events: list[AnyEvent]) -> dict[Kind, list[AnyEvent]]:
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

    def number_alike(self, values: Sequence[Hashable]) -> Ints:
        """Quicker where all are often the same."""
        if values and values[0] == values[-1] and values.count(values[0]) == len(values):
            return np.full(len(values), self._numbers[values[0]], np.int32)
        return self.number(values)

    def values(self) -> list[Any]:
        return list(self._numbers)


class _ValueUsers(dict[str, bool]):
    def __missing__(self, name: str) -> bool:
        self[name] = any(word in name for word in _NEEDS_VALUES)
        return self[name]


_uses_values = _ValueUsers()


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
    name, track, start, end = _host_spans(events, labels)
    dims, join = [args.dims for args in arguments], INPUTS_SEPARATOR.join
    inputs = [_NO_INPUTS] * len(events)
    if dims.count(NO_LIST) < len(dims):
        inputs = [
            join((args.dims, args.types, args.strides, args.values if _uses_values[event.name] else NO_LIST))
            for event, args in zip(events, arguments, strict=True)
        ]
    return Operators(
        name,
        track,
        start,
        end,
        labels.number_alike(inputs),
        labels.number_alike([args.stack for args in arguments]),
        labels.number_alike([args.module for args in arguments]),
        _integers([args.sequence for args in arguments]),
        _integers([args.external for args in arguments]),
        np.frombuffer(bytes([event.cat == LABEL_CATEGORY for event in events]), bool),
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
        labels.number_alike([_message(event.args) if event.args.collective else None for event in events]),
        _integers([event.args.bytes for event in events]),
    )


def _allocations(instants: list[Event], labels: Labels) -> Allocations:
    events = [event for event in instants if event.args.allocated >= 0]
    devices = [event.args.device_id if event.args.device_type else CPU_DEVICE for event in events]
    name, thread, start, end = _host_spans(events, labels)
    return Allocations(
        name,
        _integers(devices),
        start,
        end,
        _integers([event.args.allocated for event in events]),
        _integers([event.args.reserved for event in events]),
        thread,
        _integers([event.args.address % 2**63 for event in events]),
        _integers([event.args.change for event in events]),
    )


def _host_spans(events: list[Event], labels: Labels) -> tuple[Ints, Ints, Ints, Ints]:
    # There is nearly always one process, and a thread alone is quicker to look up than a pair.
    processes, threads = [event.pid for event in events], [event.tid for event in events]
    if processes and processes.count(processes[0]) == len(processes):
        numbers = {thread: labels.number([(processes[0], thread)])[0].item() for thread in dict.fromkeys(threads)}
        return _spans(events, labels, _integers([numbers[thread] for thread in threads]).astype(np.int32))
    return _spans(events, labels, labels.number(zip(processes, threads, strict=True)))


def _spans(events: list[Event], labels: Labels, track: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    start = _nanoseconds([event.ts for event in events])
    end = start + _nanoseconds([event.dur for event in events])
    return labels.number([event.name for event in events]), track, start, end


def _integers(values: list[int]) -> Ints:
    # struct converts a list about twice as fast as numpy does.
    return np.frombuffer(struct.pack(f"{len(values)}q", *values), np.int64)


def _nanoseconds(microseconds: list[float]) -> Ints:
    # The whole part is scaled as an integer: microseconds since 1970, times 1000, are too large for a float.
    times = np.frombuffer(struct.pack(f"{len(microseconds)}d", *microseconds))
    times = np.fmin(np.fmax(times, 0), _LATEST_MICROSECOND)
    whole = times.astype(np.int64)
    nanoseconds: Ints = whole * 1000 + np.rint((times - whole) * 1000).astype(np.int64)
    return nanoseconds
