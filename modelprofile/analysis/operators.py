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


class OperatorTables:
    def __init__(self, linked: LinkedTrace, own: SelfTimes, calls: ModelledCalls) -> None:
        self._linked, self._own, self._calls = linked, own, calls
        forest = linked.operators
        # An operator that calls itself would count twice in a total.
        outermost = (pick(forest.spans.name, forest.parent) != forest.spans.name) & linked.counted
        self._totals = {"total_cpu_us": forest.spans.duration * outermost.astype(float)}
        if own.gpu is not None:
            self._totals["total_gpu_us"] = forest.totals(own.gpu) * outermost

    def by_name(self, origins: dict[str, Origins]) -> list[Operator]:
        """`origins` is by the field of Operator that each goes in."""
        linked = self._linked
        name, labels = linked.operators.spans.name, linked.trace.labels
        top, columns = self._columns(name, len(labels), None)
        columns["name"] = [labels[each] for each in top.tolist()]
        launcher = np.where(linked.gpu_counted, pick(name, linked.gpu_owner), NONE)
        columns["kernels"] = _portions(top, launcher, linked.gpu.name, linked.gpu.duration.astype(float), labels)
        for field, each in origins.items():
            columns[field] = _portions(top, name, each.of_operator, self._own.device * linked.counted, each.names)
        return _as_operators(columns)

    def by_shape(self) -> list[Operator]:
        labels, shapes = self._linked.trace.labels, self._linked.shapes
        # Calls that differ only in their strides read the same, so they share a row.
        rows: dict[tuple[int, str], int] = {}
        texts = (describe_arguments(labels[inputs]) for inputs in shapes.inputs.tolist())
        described = zip(shapes.name.tolist(), texts, strict=True)
        row = np.array([rows.setdefault(pair, len(rows)) if pair[1] else NONE for pair in described], int)
        if not rows:
            return []
        top, columns = self._columns(row[shapes.of_operator], len(rows), MOST_DETAIL_ROWS)
        pairs = list(rows)
        columns["name"] = [labels[pairs[index][0]] for index in top.tolist()]
        columns["shapes"] = [pairs[index][1] for index in top.tolist()]
        return _as_operators(columns)

    def _columns(self, group: Ints, groups: int, most: int | None) -> tuple[Ints, dict[str, list[Any]]]:
        top, columns = self._own.by_group(group, groups, most)
        columns |= {name: microseconds(sum_by(group, time, groups)[top]) for name, time in self._totals.items()}
        of_labels = set(group[self._linked.is_label].tolist())
        columns["label"] = [each in of_labels or None for each in top.tolist()]
        return top, columns | roofline_columns(self._calls, group, groups, top)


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
