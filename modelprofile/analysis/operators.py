"""Time by operator, and by operator and input shape."""

from typing import Any

import numpy as np

from ..api.report import Operator
from .linking import LinkedTrace
from .nesting import NONE, distinct, pick, sum_by
from .origins import Origins
from .reading.arguments import describe_arguments
from .reading.columns import Floats, Ints
from .roofline.calls import ModelledCalls
from .roofline.totals import roofline_columns
from .rows import MOST_DETAIL_ROWS, as_rows, microseconds
from .self_times import SelfTimes

_OPERATORS_WITH_PORTIONS = 40
_MOST_PORTIONS = 5


def tabulate_operators(
    linked: LinkedTrace, own: SelfTimes, calls: ModelledCalls, origins: dict[str, Origins]
) -> tuple[list[Operator], list[Operator]]:
    """One table by name, and one by name and shape. `origins` is by the field of Operator that each goes in."""
    forest, labels, shapes = linked.operators, linked.trace.labels, linked.shapes
    spans = forest.spans
    # An operator that calls itself would count twice in a total.
    outermost = (pick(spans.name, forest.parent) != spans.name) & linked.counted
    totals = {"total_cpu_us": spans.duration * outermost.astype(float)}
    if own.gpu is not None:
        totals["total_gpu_us"] = forest.totals(own.gpu) * outermost

    def table(group: Ints, groups: int, most: int | None) -> tuple[Ints, dict[str, list[Any]]]:
        top, columns = own.by_group(group, groups, most)
        columns |= {name: microseconds(sum_by(group, time, groups)[top]) for name, time in totals.items()}
        label_names = set(group[linked.is_label].tolist())
        columns["label"] = [each in label_names or None for each in top.tolist()]
        return top, columns | roofline_columns(calls, group, groups, top)

    top, by_name = table(spans.name, len(labels), None)
    by_name["name"] = [labels[name] for name in top.tolist()]
    launcher = np.where(linked.gpu_counted, pick(spans.name, linked.gpu_owner), NONE)
    by_name["kernels"] = _portions(top, launcher, linked.gpu.name, linked.gpu.duration.astype(float), labels)
    for field, each in origins.items():
        by_name[field] = _portions(top, spans.name, each.of_operator, own.device * linked.counted, each.names)

    # Calls that differ only in their strides read the same, so they share a row.
    rows: dict[tuple[int, str], int] = {}
    described = zip(
        shapes.name.tolist(), (describe_arguments(labels[it]) for it in shapes.inputs.tolist()), strict=True
    )
    row = np.array([rows.setdefault(pair, len(rows)) if pair[1] else NONE for pair in described], int)
    if not rows:
        return _as_operators(by_name), []
    top, by_shape = table(row[shapes.of_operator], len(rows), MOST_DETAIL_ROWS)
    pairs = list(rows)
    by_shape["name"] = [labels[pairs[index][0]] for index in top.tolist()]
    by_shape["shapes"] = [pairs[index][1] for index in top.tolist()]
    return _as_operators(by_name), _as_operators(by_shape)


def _as_operators(columns: dict[str, list[Any]]) -> list[Operator]:
    return [Operator.model_validate(row) for row in as_rows(columns)]


def _portions(top: Ints, operator: Ints, part: Ints, time: Floats, names: list[str]) -> list[Any]:
    """For each of the top operators, the parts with most of its time."""
    known = np.flatnonzero((operator != NONE) & (part != NONE) & (time > 0))
    pairs, pair = distinct(operator[known].astype(np.int64) * len(names) + part[known])
    totals = np.bincount(pair, time[known])
    order = np.argsort(-totals, kind="stable")
    portions: dict[int, list[dict[str, Any]]] = {name: [] for name in top[:_OPERATORS_WITH_PORTIONS].tolist()}
    for key, total in zip(pairs[order].tolist(), microseconds(totals[order]), strict=True):
        name, index = divmod(key, len(names))
        if name in portions and len(portions[name]) < _MOST_PORTIONS:
            portions[name].append({"name": names[index], "time_us": total})
    return [portions.get(name) or None for name in top.tolist()]
