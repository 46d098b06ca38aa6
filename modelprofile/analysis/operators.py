"""Time by operator, and by operator and input shape."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..api.report import Operator
from . import names
from .flops import COUNTERS, count_flops, parse_inputs
from .linking import LinkedTrace
from .nesting import NONE, Forest, pick, sum_by
from .reading.columns import Floats, Ints

MOST_DETAIL_ROWS = 500
"""Tables by shape, module and source line keep only the costliest rows."""


@dataclass
class SelfTimes:
    """Nanoseconds of each operator call that belong to nothing inside it."""

    cpu: Floats
    gpu: Floats | None

    @classmethod
    def of(cls, linked: LinkedTrace) -> "SelfTimes":
        forest = linked.operators
        duration, count = forest.spans.duration, len(forest.spans)
        calls = Forest(linked.calls)
        # A driver call inside a runtime call is already part of it.
        outer = calls.rows[calls.parent == NONE]
        in_calls = sum_by(linked.call_owner[outer], linked.calls.duration[outer], count)
        cpu = np.maximum(duration - sum_by(forest.parent, duration, count) - in_calls, 0)
        return cls(cpu, sum_by(linked.gpu_owner, linked.gpu.duration, count) if linked.on_gpu else None)

    def by_group(self, group: Ints, groups: int, most: int | None = None) -> tuple[Ints, dict[str, list[Any]]]:
        """The costliest groups, and their fields of a Cost."""
        calls = np.bincount(group + 1, minlength=groups + 1)[1:]
        cpu = sum_by(group, self.cpu, groups)
        gpu = None if self.gpu is None else sum_by(group, self.gpu, groups)
        used = np.flatnonzero(calls)
        top = used[np.lexsort((-cpu[used],) if gpu is None else (-cpu[used], -gpu[used]))][:most]
        columns = {"calls": calls[top].tolist(), "self_cpu_us": microseconds(cpu[top])}
        return top, columns if gpu is None else columns | {"self_gpu_us": microseconds(gpu[top])}


def microseconds(nanoseconds: Floats | Ints) -> list[float]:
    values: list[float] = (nanoseconds / 1000).tolist()
    return values


def as_rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def tabulate_operators(linked: LinkedTrace, own: SelfTimes) -> tuple[list[Operator], list[Operator]]:
    """One table by name, and one by name and shape."""
    forest, labels = linked.operators, linked.trace.labels
    spans = forest.spans
    pairs, pair = np.unique(spans.name.astype(np.int64) * len(labels) + spans.inputs, return_inverse=True)
    pair_name, pair_inputs = np.divmod(pairs, len(labels))

    # An operator that calls itself would count twice in a total.
    outermost = pick(spans.name, forest.parent) != spans.name
    total_cpu = spans.duration * outermost
    total_gpu = None if own.gpu is None else forest.totals(own.gpu) * outermost
    pair_flops = np.zeros(len(pairs))
    for counted in np.unique(pair[linked.trace.named(spans, COUNTERS.__contains__)]).tolist():
        pair_flops[counted] = count_flops(labels[pair_name[counted]], labels[pair_inputs[counted]])
    flops, flop_time = _share_with_implementations(
        linked, pair_flops[pair], total_cpu if total_gpu is None else total_gpu
    )

    def table(group: Ints, groups: int, most: int | None) -> tuple[Ints, dict[str, list[Any]]]:
        top, columns = own.by_group(group, groups, most)
        columns["total_cpu_us"] = microseconds(sum_by(group, total_cpu, groups)[top])
        if total_gpu is not None:
            columns["total_gpu_us"] = microseconds(sum_by(group, total_gpu, groups)[top])
        rates = zip(sum_by(group, flops, groups)[top], sum_by(group, flop_time, groups)[top], strict=True)
        columns["tflops"] = [float(f"{count / time / 1000:.4g}") if time else None for count, time in rates]
        return top, columns

    top, by_name = table(spans.name, len(labels), None)
    by_name["name"] = [labels[name] for name in top]
    top, by_shape = table(pair, len(pairs), MOST_DETAIL_ROWS)
    by_shape["name"] = [labels[name] for name in pair_name[top]]
    by_shape["shapes"] = [_describe(labels[inputs]) for inputs in pair_inputs[top]]
    return (
        [Operator(**row) for row in as_rows(by_name)],
        [Operator(**row) for row in as_rows(by_shape) if row["shapes"]],
    )


def _share_with_implementations(linked: LinkedTrace, flops: Floats, time: Floats | Ints) -> tuple[Floats, Floats]:
    """Give a counted call's rate also to the call inside it that does its work, such as aten::cudnn_convolution."""
    forest = linked.operators
    # Calls whose kernels are not in the trace have no time, so their FLOPs stay out too.
    counted = forest.inherited(np.where((flops > 0) & (time > 0), np.arange(len(flops)), NONE))
    does_the_work = (counted != NONE) & (time > 0.5 * time[counted])
    does_the_work &= linked.trace.named(forest.spans, names.may_multiply)
    return flops[counted] * does_the_work, (time[counted] * does_the_work).astype(np.float64)


def _describe(inputs: bytes) -> str:
    """Such as `float[8, 3, 32, 32], float[16, 3, 3, 3], [1, 1]`."""
    dims, types, values = parse_inputs(inputs)
    described = (
        f"{str(types[index]).removeprefix('c10::') if index < len(types) else ''}{shape}"
        if shape
        else str(values[index] if index < len(values) else "")
        for index, shape in enumerate(dims)
    )
    return ", ".join(filter(None, described))[:1000]
