"""Reads the files of one process into a Trace."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..cpus import in_parallel
from ..errors import TraceError
from .columns import Source, Tables, Trace
from .events import DistributedInfo, Document
from .pieces import cut_into_pieces, is_gzip
from .salvage import Damage, decode_piece
from .tabulate import Labels, tabulate

# Each share costs a process and a pass over the file, which only larger files repay.
_BYTES_PER_SHARE = 12 << 20
_MOST_SHARES = 8
_USUAL_GZIP_RATIO = 16
_HOUR_NS = 3600 * 10**9


@dataclass
class _Share:
    """Every n-th piece of a file."""

    pieces: dict[int, Tables]
    labels: list[object]
    metadata: list[Document]
    damage: Damage


def count_shares(path: Path, cpus: int) -> int:
    unpacked = path.stat().st_size * (_USUAL_GZIP_RATIO if is_gzip(path) else 1)
    return max(1, min(cpus, _MOST_SHARES, unpacked // _BYTES_PER_SHARE))


def read_trace(paths: Sequence[Path], cpus: int = 1) -> Trace:
    """Several paths are successive cycles of one profiler."""
    labels = Labels()
    files = [_read_file(path, number, labels, cpus) for number, path in enumerate(paths)]
    extents = sorted(_extent(file.tables) for file in files)
    if any(later[0] < earlier[1] for earlier, later in pairwise(extents)):
        raise TraceError(f"{paths[0]} and files named like it overlap in time; give each process a name of its own")
    trace = files[0]
    if len(files) > 1:
        trace.tables = Tables.join([file.tables for file in files])
        trace.sources = [file.sources[0] for file in files]
    for table in trace.tables.each():
        table.start -= extents[0][0]
        table.end -= extents[0][0]
    trace.labels, trace.origin = labels.values(), extents[0][0]
    return trace


def _read_file(path: Path, number: int, labels: Labels, cpus: int) -> Trace:
    count = count_shares(path, cpus)
    shares = in_parallel(partial(_read_share, path, count), range(count), count)
    pieces: dict[int, Tables] = {}
    for share in shares:
        # A thread is written as 7 in one event and as "7" in another.
        renumbered = labels.number(tuple(map(str, it)) if isinstance(it, tuple) else it for it in share.labels)
        while share.pieces:
            index, pieces[index] = share.pieces.popitem()
            for table in pieces[index].each():
                for column in table.labelled:
                    setattr(table, column, renumbered[getattr(table, column)])
    tables = Tables.join([pieces.pop(index) for index in sorted(pieces)])
    if not any(map(len, (tables.operators, tables.calls, tables.kernels, tables.copies, tables.frames))):
        raise TraceError(f"{path} is not a Kineto trace, or an empty one: it has no operators, kernels or copies")

    metadata = [document for share in shares for document in share.metadata]
    base = next((each.base_time_nanoseconds for each in metadata if each.base_time_nanoseconds), 0)
    damage = sum((share.damage for share in shares), Damage(lost=_move_untimed_events(tables)))
    for table in tables.each():
        table.start += base % 2**61
        table.end += base % 2**61
    for table in (tables.calls, tables.kernels, tables.copies):
        table.correlation[table.correlation >= 0] += number << 40
    distributed = next((each.distributed_info for each in metadata if each.distributed_info), DistributedInfo())
    devices = next((each.device_properties for each in metadata if each.device_properties), [])
    return Trace(tables, [], [Source(path, damage)], devices, rank=distributed.rank, world_size=distributed.world_size)


def _read_share(path: Path, count: int, remainder: int) -> _Share:
    share, labels = _Share({}, [], [], Damage()), Labels()
    for index, piece in enumerate(cut_into_pieces(path)):
        if index % count == remainder:
            document, _, damage = decode_piece(piece, path)
            try:
                share.pieces[index] = tabulate(document.trace_events, labels)
            except OverflowError:
                raise TraceError(f"{path} is not a Kineto trace: it has a number of more than 64 bits") from None
            share.damage += damage
            if piece.first or piece.last:
                document.trace_events = []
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
