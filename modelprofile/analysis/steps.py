"""Finds a trace's steps: by the profiler's marks, or else an inference server's, or else the optimizer's."""

import re
from dataclasses import dataclass, field

import numpy as np

from ..api.report import PhaseName, StepSource
from . import names
from .intervals import Intervals
from .reading.columns import Ints, Mask, Spans, Trace

_VLLM = re.compile(r"execute_(?:\d+_)?(?:context|new)_(\d+)(?:\(.*?\))?_(?:generation|cached)_(\d+)")
_SGLANG = re.compile(r"step\[([A-Z_]+) bs=")
_SERVER_IDLE_NS = 100_000_000
"""A server that does nothing at all for this long has no requests, which is no part of a step."""


@dataclass
class Steps:
    spans: Spans
    """As the host saw them."""
    source: StepSource | None = None
    numbers: list[int] = field(default_factory=list)
    phases: list[PhaseName | None] = field(default_factory=list)
    rows: Ints = field(default_factory=lambda: np.zeros(0, int))
    """Of the operator table: the ProfilerStep marks that are steps."""


def find_steps(trace: Trace) -> Steps:
    table = trace.tables.operators
    server_marks = table[_outermost(trace, np.flatnonzero(trace.named(table, _phase)))]
    phases = [_phase(trace.labels[name]) for name in server_marks.name.tolist()]
    if len(rows := _profiler_steps(trace)):
        marks = table[rows]
        numbers = [int(trace.labels[name].partition("#")[2]) for name in marks.name.tolist()]
        first, last = (np.searchsorted(server_marks.start, edge).tolist() for edge in (marks.start, marks.end))
        inside = [set(phases[low:high]) for low, high in zip(first, last, strict=True)]
        phases = ["Mixed" if len(each) > 1 else next(iter(each), None) for each in inside]
        return Steps(marks, "ProfilerStep", numbers, phases, rows)
    source: StepSource
    if len(server_marks):
        source = "vLLM" if _VLLM.match(trace.labels[server_marks.name[0]]) else "SGLang"
        spans = _until_next_mark(trace, server_marks)
    else:
        source, spans = "Optimizer", _optimizer_steps(trace)
        phases = [None] * len(spans)
    return Steps(spans, source if len(spans) else None, list(range(1, len(spans) + 1)), phases)


def _phase(name: str) -> PhaseName | None:
    if vllm := _VLLM.match(name):
        prefills, decodes = (count.strip("0") for count in vllm.groups())
        return "Mixed" if prefills and decodes else "Prefill" if prefills else "Decode" if decodes else None
    if (sglang := _SGLANG.match(name)) and sglang[1] != "IDLE":
        return "Mixed" if sglang[1] == "MIXED" else "Prefill" if re.match("EXTEND|.*PREFILL", sglang[1]) else "Decode"
    return None


def _outermost(trace: Trace, rows: Ints) -> Ints:
    """In the order of time. A mark that starts inside another is the same step, as on a second thread."""
    if not len(rows):
        return rows
    table = trace.tables.operators
    rows = rows[np.lexsort((-table.end[rows], table.start[rows]))]
    start, end = table.start[rows], table.end[rows]
    is_own: Mask = np.append(True, (start + (end - start) // 2)[1:] >= np.maximum.accumulate(end)[:-1])
    return rows[is_own]


def _profiler_steps(trace: Trace) -> Ints:
    table = trace.tables.operators
    is_step = trace.named(table, names.is_step)
    rows = _outermost(trace, np.flatnonzero(is_step))
    if not len(rows):
        return rows
    steps = table[rows]
    # Calling step() just before the profiler stops leaves a last sliver of a step with nothing in it.
    begun = np.sort(table.start[~is_step])
    is_empty = np.searchsorted(begun, steps.start) == np.searchsorted(begun, steps.end)
    is_brief = steps.duration * 10 < np.append(0, steps.duration[:-1])
    is_last = np.append(steps.start[1:] - steps.end[:-1] > steps.duration[:-1] * 10, True)
    real: Ints = rows[~(is_empty & is_brief & is_last)]
    return real


def _until_next_mark(trace: Trace, marks: Spans) -> Spans:
    """A server marks only the model's call; sampling and scheduling after it belong to the step too."""
    tables = trace.tables
    active = Intervals.of(tables.operators) | Intervals.of(tables.calls) | Intervals.of(tables.kernels)
    pauses = ~active
    pauses = pauses[pauses.end - pauses.start >= _SERVER_IDLE_NS]
    stops = np.sort(np.append(pauses.start, [source.end for source in trace.sources]))
    stop = stops[np.minimum(np.searchsorted(stops, marks.end), len(stops) - 1)]
    return Spans(marks.name, marks.track, marks.start, np.minimum(stop, np.append(marks.start[1:], stop[-1])))


def _optimizer_steps(trace: Trace) -> Spans:
    """A step ends with the optimizer's. Of several optimizers that follow one backward pass, the last counts."""
    table = trace.tables.operators
    marks = table[_outermost(trace, np.flatnonzero(trace.named(table, names.is_optimizer_step)))]
    if not len(marks):
        return marks
    backward = np.sort(table.start[trace.named(table, names.is_backward_root)])
    if len(backward):
        passes = np.searchsorted(backward, marks.end)
        marks = marks[np.append(passes[1:] > passes[:-1], True)]
    cycles = np.array([source.start for source in trace.sources])
    begun = cycles[np.maximum(np.searchsorted(cycles, marks.start, side="right") - 1, 0)]
    steps = Spans(marks.name, marks.track, np.maximum(begun, np.append(0, marks.end[:-1])), marks.end)
    return steps[np.arange(int(trace.begins_mid_step), len(steps))]
