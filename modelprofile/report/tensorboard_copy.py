"""Rewrites a trace so that the stock torch-tb-profiler computes the right figures from it.

The plugin knows only the categories of 2021, and links kernels to operators by an id that is often absent or wrong.
It prefers the key "external id" to "External id", so each event gets the link that our own analysis found.
"""

import math
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from isal import igzip
from msgspec import UNSET, Raw, Struct, UnsetType

from ..analysis import names
from ..analysis.activity import loader_waits
from ..analysis.linking import LinkedTrace
from ..analysis.nesting import NONE, pick
from ..analysis.reading.arguments import parse_arguments
from ..analysis.reading.columns import Ints
from ..analysis.reading.events import Kind
from ..analysis.reading.pieces import cut_into_pieces
from ..analysis.reading.salvage import decode_piece
from ..analysis.reading.tabulate import sort_by_kind

_HIDDEN = "gpu_user_annotation"
"""The plugin would count the steps of this category a second time."""
_LABEL = "user_annotation"
_PLUGIN_TENSOR_CORES = re.compile(r"hmma|[hs]884|[hsc]1688|16816|i8816|xmma_(implicit_)?gemm")
_PLUGIN_COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "reduce")
_OTHER_GPUS_MEMORY = re.compile(rb'("Device Type"\s*:\s*)(?![01]\b)\d+')
_COLLECTIVES_THREAD = 1 << 30
_ROWS_AT_ONCE = 1 << 14


class _Event(Struct, gc=False):
    ph: Raw = Raw(b'""')
    cat: str = ""
    name: str = ""
    pid: Raw = Raw(b"0")
    tid: Raw = Raw(b"0")
    ts: Raw = Raw(b"0")
    dur: Raw | UnsetType = UNSET
    id: Raw | UnsetType = UNSET
    bp: Raw | UnsetType = UNSET
    s: Raw | UnsetType = UNSET
    args: Raw = Raw(b"{}")


class _Document(Struct, rename="camel"):
    trace_events: list[_Event]


def write_tensorboard_copy(target: Path, linked: LinkedTrace) -> None:
    trace, rewriter, decoder = linked.trace, _Rewriter(linked), msgspec.json.Decoder(_Document)
    header: dict[str, Any] = {"schemaVersion": 1, "deviceProperties": trace.devices}
    if trace.rank is not None:
        header["distributedInfo"] = {"rank": trace.rank, "world_size": trace.world_size}
    with igzip.open(target, "wb", compresslevel=1) as packed:
        packed.write(msgspec.json.encode(header)[:-1] + b',"traceEvents":[')
        separator = b""
        for source in trace.sources:
            for piece in cut_into_pieces(source.path):
                text = decode_piece(piece, source.path)[1] if source.damage else piece.document()
                listed = memoryview(msgspec.json.encode(rewriter.rewrite(decoder.decode(text).trace_events)))
                if events := listed[1:-1]:
                    packed.write(separator)
                    packed.write(events)
                    separator = b","
        if step := rewriter.missing_step():
            packed.write(separator + msgspec.json.encode(step))
        packed.write(b"]}")


class _Rewriter:
    """Must see a trace's events in the order of its files, which is the order of its tables' rows."""

    def __init__(self, linked: LinkedTrace) -> None:
        self._labels, forest, table = linked.trace.labels, linked.operators, linked.trace.tables.operators
        # Ids are rows of the operator table, counted from 1; 0 is the plugin's "no operator".
        owners = pick(forest.rows, linked.gpu_owner) + 1
        owners[linked.is_collective] = len(table) + 1 + np.arange(np.count_nonzero(linked.is_collective))
        self._first_collective = len(table) + 1
        self._ids = {
            Kind.OPERATOR: _each(np.arange(len(table)) + 1),
            Kind.CALL: _each(pick(forest.rows, linked.call_owner) + 1),
            Kind.KERNEL: _each(owners[linked.is_kernel]),
            Kind.COPY: _each(owners[~linked.is_kernel]),
        }
        is_label = linked.trace.named(forest.spans, names.is_collective_label)
        sizes = forest.inherited(np.where(is_label, forest.spans.inputs, NONE))
        self._collective_inputs = _each(pick(sizes, linked.gpu_owner[linked.is_collective]))

        disregarded = linked.trace.named(table, lambda name: names.is_step(name) or names.is_loader_wait(name))
        disregarded[linked.found_steps.rows] = disregarded[forest.rows[loader_waits(linked)]] = False
        self._disregarded = set((np.flatnonzero(disregarded) + 1).tolist())
        self._lacks_operators = len(self._disregarded) == len(table)
        self._earliest, self._latest = math.inf, -math.inf

        # Some ROCm traces give no device and no correlation, which the plugin cannot do without.
        gpu, is_kernel = linked.gpu, linked.is_kernel
        is_correlated = not len(gpu) or gpu.correlation.max() >= 0
        self._devices = _each(gpu.track[is_kernel])
        launches = {
            Kind.CALL: np.arange(len(linked.calls)),
            Kind.KERNEL: linked.launch[is_kernel],
            Kind.COPY: linked.launch[~is_kernel],
        }
        self._correlations = {} if is_correlated else {kind: _each(rows + 1) for kind, rows in launches.items()}

    def missing_step(self) -> _Event | None:
        """Without steps the plugin measures from the first operator to the last, so it needs one of the two."""
        if self._earliest > self._latest:
            return None
        start, duration = (Raw(b"%.3f" % time) for time in (self._earliest, self._latest - self._earliest))
        return _Event(Raw(b'"X"'), "cpu_op", "ProfilerStep#0", ts=start, dur=duration)

    def rewrite(self, events: list[_Event]) -> list[_Event]:
        by_kind = sort_by_kind(events)
        ids = {kind: list(islice(source, len(by_kind[kind]))) for kind, source in self._ids.items()}
        for kind, numbers in ids.items():
            for event, number in zip(by_kind[kind], numbers, strict=True):
                _set_argument(event, b"external id", number)
        self._fill_gaps(events, by_kind)
        for event, number in zip(by_kind[Kind.OPERATOR], ids[Kind.OPERATOR], strict=True):
            event.cat, event.name = (_HIDDEN, "") if number in self._disregarded else _as_operator(event.name)
        for event in by_kind[Kind.CALL]:
            event.cat = "Runtime"
        for event, number in zip(by_kind[Kind.KERNEL], ids[Kind.KERNEL], strict=True):
            if number >= self._first_collective:
                events.append(self._collective_label(event, number))
            event.name = _as_kernel(event.name)
        return [event for event in events if event.cat != _HIDDEN]

    def _fill_gaps(self, events: list[_Event], by_kind: dict[Kind, list[_Event]]) -> None:
        """What traces of other GPUs than NVIDIA's, or of the GPU alone, lack."""
        for kind, correlations in self._correlations.items():
            for event, correlation in zip(by_kind[kind], correlations, strict=False):
                _set_argument(event, b"correlation", correlation)
        for event, device in zip(by_kind[Kind.KERNEL], self._devices, strict=False):
            if b'"device"' not in bytes(event.args):
                _set_argument(event, b"device", device)
        for event in events:
            if event.name == "[memory]":
                event.args = Raw(_OTHER_GPUS_MEMORY.sub(rb"\g<1>1", bytes(event.args)))
        if self._lacks_operators:
            for event in (*by_kind[Kind.CALL], *by_kind[Kind.KERNEL], *by_kind[Kind.COPY]):
                start = _number(event.ts)
                self._earliest, self._latest = min(self._earliest, start), max(self._latest, start + _number(event.dur))

    def _collective_label(self, kernel: _Event, number: int) -> _Event:
        """The plugin calls a kernel communication when an nccl: label has its id, and adds the label's own time."""
        args: dict[str, Any] = {"external id": number}
        if (inputs := next(self._collective_inputs)) != NONE:
            arguments = parse_arguments(self._labels[inputs])
            args["Input Dims"], args["Input type"] = [it.dims for it in arguments], [it.type or "" for it in arguments]
        name, thread = f"nccl:{_plugin_collective(kernel.name)}", Raw(b"%d" % _COLLECTIVES_THREAD)
        return _Event(
            kernel.ph, _LABEL, name, kernel.pid, thread, kernel.ts, Raw(b"0"), args=Raw(msgspec.json.encode(args))
        )


def _set_argument(event: _Event, key: bytes, value: int) -> None:
    """Added last, since of two equal keys the last counts."""
    opened = bytes(event.args)[:-1].rstrip()
    event.args = Raw(b'%s%s"%s":%d}' % (opened, b"" if opened == b"{" else b",", key, value))


def _number(text: Raw | UnsetType) -> float:
    return 0 if text is UNSET else msgspec.json.decode(text, type=float | None, strict=False) or 0


def _each(values: Ints) -> Iterator[int]:
    for start in range(0, len(values), _ROWS_AT_ONCE):
        yield from values[start : start + _ROWS_AT_ONCE].tolist()


def _plugin_collective(name: str) -> str:
    """The plugin knows five collectives; any other goes under broadcast, so that its time still counts."""
    spelled = name.lower().replace("_", "")
    return next((known for known in _PLUGIN_COLLECTIVES if known.replace("_", "") in spelled), "broadcast")


@cache
def _as_operator(name: str) -> tuple[str, str]:
    if names.is_host_collective(name):
        return _LABEL, f"gloo:{_plugin_collective(name)}"
    if name == f"nccl:{_plugin_collective(name)}":
        return "cpu_op", f"{name} (launch)"
    # The plugin fails on a step whose number it cannot read.
    return "cpu_op", name if names.is_step(name) else name.replace("ProfilerStep#", "ProfilerStep ")


@cache
def _as_kernel(name: str) -> str:
    """Spelled so that the plugin's old list of Tensor Core kernels gives the right answer."""
    if not names.uses_tensor_cores(name):
        return name.replace("xmma_", "xmma-")
    return name if _PLUGIN_TENSOR_CORES.search(name) else f"{name} [hmma]"
