"""Each collective's size and bus bandwidth, and how much of its time is waiting for other ranks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod

import numpy as np

from ..api.report import Collective
from . import names
from .linking import LinkedTrace
from .nesting import NONE, distinct, pick
from .reading.arguments import ITEM_BYTES, dtype_of, parse_arguments
from .reading.columns import Ints, Trace
from .reading.events import Message
from .roofline.work import INCOMPLETE
from .rows import MOST_DETAIL_ROWS

# Tried in order, on a name in lower case without underscores.
_KINDS = {
    "all_reduce": "allreduce|crossdevicereduce",
    "all_gather": "allgather",
    "reduce_scatter": "reducescatter",
    "all_to_all": "alltoall|all2all|a2a|dispatch|combine",
    "broadcast": "broadcast",
    "barrier": "barrier",
    "send_recv": "send|recv",
    "reduce": "reduce",
}


@dataclass(frozen=True)
class _Call:
    name: str
    size: int | None
    group_size: int | None
    group: bytes


@dataclass
class CollectiveCalls:
    """One rank's calls within its steps."""

    kinds: list[_Call] = field(default_factory=list)
    sequences: dict[tuple[bytes, str], tuple[Ints, Ints]] = field(default_factory=dict)
    """By process group and collective: each call's kind and nanoseconds, in the order that all members share."""


def find_collectives(linked: LinkedTrace) -> CollectiveCalls:
    trace, spans, gpu = linked.trace, linked.operators.spans, linked.gpu
    kernels = np.flatnonzero(linked.is_collective & linked.gpu_counted)
    hosts = np.flatnonzero(trace.named(spans, names.is_host_collective) & linked.counted)
    if not len(kernels) and not len(hosts):
        return CollectiveCalls()
    is_label = trace.named(spans, names.is_collective_label)
    label = linked.operators.inherited(np.where(is_label, linked.shapes.of_operator, NONE))
    columns = [
        np.append(gpu.name[kernels], spans.name[hosts]),
        np.append(gpu.message[kernels], np.full(len(hosts), NONE)),
        np.append(pick(label, linked.gpu_owner[kernels]), label[hosts]),
    ]
    variant: Ints = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        variant = distinct(variant * (int(column.max()) + 2) + column + 1)[1]
    example = np.zeros(variant.max() + 1, int)
    example[variant] = np.arange(len(variant))
    numbers: dict[_Call, int] = {}
    described = (_describe(linked, *row) for row in zip(*(it[example].tolist() for it in columns), strict=True))
    order = np.argsort(np.append(gpu.start[kernels], spans.start[hosts]), kind="stable")
    kind = np.array([numbers.setdefault(call, len(numbers)) for call in described])[variant[order]]
    time = np.append(gpu.duration[kernels], spans.duration[hosts])[order]
    found = CollectiveCalls(list(numbers))
    for key in dict.fromkeys((call.group, call.name) for call in numbers):
        own = np.array([(call.group, call.name) == key for call in numbers])[kind]
        found.sequences[key] = kind[own], time[own]
    return found


def find_transfer_times(job: Sequence[CollectiveCalls]) -> dict[tuple[bytes, str], Ints]:
    """A collective ends for all at once, so the member that arrives last, and is in it for least, only transfers."""
    members = defaultdict(list)
    for rank in job:
        for key, (kind, time) in rank.sequences.items():
            members[key].append((rank.kinds[kind[0]].group_size, time))
    return {
        key: np.min([time for _, time in each], axis=0)
        for key, each in members.items()
        # Sends and receives pair up two ranks, not the group.
        if key[1] != "send_recv" and len(each) == each[0][0] and len({len(time) for _, time in each}) == 1
    }


def tabulate_collectives(calls: CollectiveCalls, transfers: dict[tuple[bytes, str], Ints]) -> list[Collective]:
    rows = []
    for key, (kind, time) in calls.sequences.items():
        counts, totals = np.bincount(kind), np.bincount(kind, time)
        moving = np.bincount(kind, transfers[key]) if key in transfers else totals
        for index in np.flatnonzero(counts).tolist():
            call, count = calls.kinds[index], int(counts[index])
            row = Collective(
                name=call.name, calls=count, bytes=call.size, group_size=call.group_size, time_us=totals[index] / 1000
            )
            if key in transfers:
                row.transfer_us, row.wait_us = float(moving[index] / 1000), float(totals[index] - moving[index]) / 1000
            if call.size and call.group_size and call.group_size > 1 and moving[index]:
                on_bus = call.size * count * _bus_factor(call.name, call.group_size)
                row.bus_gb_per_second = float(f"{on_bus / moving[index]:.4g}")
            rows.append(row)
    return sorted(rows, key=lambda row: -row.time_us)[:MOST_DETAIL_ROWS]


def _bus_factor(name: str, ranks: int) -> float:
    others = (ranks - 1) / ranks
    return {"all_reduce": 2 * others, "all_gather": others, "reduce_scatter": others, "all_to_all": others}.get(name, 1)


def _describe(linked: LinkedTrace, name: int, message: int, label: int) -> _Call:
    """From what newer traces say on the kernel, or else from the input of the label around its launch."""
    trace, labels = linked.trace, linked.trace.labels
    said: Message | None = None if message == NONE else labels[message]
    if said:
        size = said.elements * ITEM_BYTES.get(dtype_of(said.dtype) or "", 0)
        return _Call(_kind(said.collective), size if size > 0 else None, said.group_size or None, said.group)
    ranks = _only_group(trace)
    if label == NONE:
        return _Call(_kind(labels[name]), None, ranks, b"")
    kind = _kind(labels[linked.shapes.name[label]])
    try:
        tensor = parse_arguments(labels[linked.shapes.inputs[label]])[0]
        size = prod(map(int, tensor.dims)) * ITEM_BYTES[tensor.dtype] * ((ranks or 0) if kind == "all_gather" else 1)
    except INCOMPLETE:
        size = 0
    return _Call(kind, size if 0 < size < 1 << 60 else None, ranks, b"")


def _only_group(trace: Trace) -> int | None:
    return trace.world_size if (trace.process_groups or 1) == 1 else None


@lru_cache(1024)
def _kind(name: str) -> str:
    spelled = name.lower().replace("_", "")
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, spelled)), name)
