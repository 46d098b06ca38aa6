"""Reads the files of one process into a Trace."""

import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..cpus import in_parallel
from ..errors import EmptyTraceError, TraceError
from .columns import Ints, Source, Tables, Trace
from .events import DistributedInfo, Document
from .pieces import cut_into_pieces, is_gzip
from .salvage import Damage, decode_piece
from .tabulate import Labels, tabulate

# Each share costs a process and a pass over the file, which only larger files repay.
_BYTES_PER_SHARE = 12 << 20
_MOST_SHARES = 8
_USUAL_GZIP_RATIO = 16
_HEAP_BYTES = 24 << 20
_HOUR_NS = 3600 * 10**9


@dataclass
class _Share:
    """Every n-th piece of a file."""

    pieces: dict[int, Tables]
    labels: list[object]
    metadata: list[Document]
    damage: Damage
    unknown_events: Counter[str]


def count_shares(path: Path, cpus: int) -> int:
    unpacked = path.stat().st_size * (_USUAL_GZIP_RATIO if is_gzip(path) else 1)
    return max(1, min(cpus, _MOST_SHARES, unpacked // _BYTES_PER_SHARE))


def read_file(path: Path, cpus: int = 1) -> Trace:
    """Its times count from 1970 until `join_cycles` has been called."""
    count, labels = count_shares(path, cpus), Labels()
    shares = in_parallel(partial(_read_share, path, count), range(count), count)
    pieces: dict[int, Tables] = {}
    for share in shares:
        # A thread is written as 7 in one event and as "7" in another.
        renumbered = labels.number(tuple(map(str, it)) if type(it) is tuple else it for it in share.labels)
        while share.pieces:
            index, pieces[index] = share.pieces.popitem()
            _renumber(pieces[index], renumbered)
    tables = Tables.join([pieces.pop(index) for index in sorted(pieces)])
    if not any(table.duration.any() for table in tables.each()):
        raise EmptyTraceError(f"{path} is not a Kineto trace, or an empty one: it has no operators, kernels or copies")

    metadata = [document for share in shares for document in share.metadata]
    base = next((each.base_time_nanoseconds for each in metadata if each.base_time_nanoseconds), 0)
    damage = sum((share.damage for share in shares), Damage(lost=_move_untimed_events(tables)))
    _shift(tables, base % 2**61)
    distributed = next((each.distributed_info for each in metadata if each.distributed_info), DistributedInfo())
    return Trace(
        tables,
        labels.values(),
        [Source(path, damage, *_extent(tables), len(tables.frames))],
        next((each.device_properties for each in metadata if each.device_properties), []),
        base=base,
        host=next((each.host_name for each in metadata if each.host_name), None),
        rank=distributed.rank,
        world_size=distributed.world_size,
        process_groups=distributed.pg_count,
        unknown_events=sum((share.unknown_events for share in shares), Counter()),
    )


def join_cycles(cycles: Sequence[Trace]) -> Trace:
    """Makes one trace, whose times count from its start, of one process's files in the order of time."""
    trace = cycles[0]
    if len(cycles) > 1:
        labels = Labels()
        for number, cycle in enumerate(cycles):
            tables = cycle.tables
            _renumber(tables, labels.number(cycle.labels))
            linked = (tables.calls, tables.kernels, tables.copies)
            for ids in (tables.operators.external, *(ids for it in linked for ids in (it.correlation, it.external))):
                ids[ids >= 0] += number << 40
        trace.tables, trace.labels = Tables.join([cycle.tables for cycle in cycles]), labels.values()
        trace.sources = [cycle.sources[0] for cycle in cycles]
        trace.unknown_events = sum((cycle.unknown_events for cycle in cycles), Counter())
    trace.origin = trace.sources[0].start
    _shift(trace.tables, -trace.origin)
    for source in trace.sources:
        source.start, source.end = source.start - trace.origin, source.end - trace.origin
    return trace


def _renumber(tables: Tables, numbers: Ints) -> None:
    for table in tables.each():
        for column in table.labelled:
            setattr(table, column, numbers.take(getattr(table, column)))
        vars(table).pop("distinct_names", None)


def _shift(tables: Tables, nanoseconds: int) -> None:
    for table in tables.each():
        table.start += nanoseconds
        table.end += nanoseconds


def _read_share(path: Path, count: int, remainder: int) -> _Share:
    share, labels = _Share({}, [], [], Damage(), Counter()), Labels()
    # Once it has freed a block this large, glibc keeps a piece's memory for the next instead of giving it back.
    np.empty(_HEAP_BYTES, np.uint8)
    for index, piece in enumerate(cut_into_pieces(path)):
        if index % count == remainder:
            document, _, damage = decode_piece(piece, path)
            try:
                share.pieces[index] = tabulate(document.trace_events, labels, share.unknown_events)
            except struct.error:
                raise TraceError(f"{path} is not a Kineto trace: it has a number of more than 64 bits") from None
            share.damage += damage
            # Freed before the next piece is decoded, so that it reuses memory that is still in the cache.
            document.trace_events = []
            if piece.first or piece.last:
                share.metadata.append(document)
    share.labels = labels.values()
    return share


def _move_untimed_events(tables: Tables) -> int:
    """Kineto writes 0 for a time that it lost. Such events become empty, so that they do not stretch the trace."""
    timed = [table.start[table.start > 0].min() for table in tables.each() if table.start.any()]
    if not timed or min(timed) < _HOUR_NS:
        return 0
    moved = 0
    for table in tables.each():
        untimed = table.start == 0
        table.start[untimed] = table.end[untimed] = min(timed)
        moved += int(np.count_nonzero(untimed))
    return moved


def _extent(tables: Tables) -> tuple[int, int]:
    # Frames are left out where possible: those already open when tracing began carry earlier times.
    used = [table for table in tables.each() if len(table) and table is not tables.frames] or [tables.frames]
    return min(int(table.start.min()) for table in used), max(int(table.end.max()) for table in used)
