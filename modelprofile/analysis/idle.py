"""The longest stretches in which nothing was computed, and what the host did in them."""

import numpy as np

from ..api.report import PART_LABELS, IdleStretch
from .activity import LONGEST_LAUNCH_GAP_NS, Activity
from .culprits import is_main_function
from .linking import LinkedTrace
from .reading.columns import Ints, Mask, Spans

_MOST_STRETCHES = 8


def longest_idle_stretches(linked: LinkedTrace, activity: Activity) -> list[IdleStretch]:
    idle = linked.windows - activity.busy
    idle = idle[idle.end - idle.start >= LONGEST_LAUNCH_GAP_NS]
    if not len(idle):
        return []
    longest = np.argsort(idle.start - idle.end, kind="stable")[:_MOST_STRETCHES]
    start, end = idle.start[longest], idle.end[longest]
    parts = list(activity.parts)
    causes = np.array([part.within(start, end) for part in activity.parts.values()]).argmax(axis=0)
    steps = np.searchsorted(linked.window_start, (start + end) // 2, side="right") - 1

    operators, labels, numbers = linked.operators.spans, linked.trace.labels, linked.found_steps.numbers
    # Autograd's threads count too, which launch while the main thread waits for them.
    threads = np.zeros(len(labels), bool)
    threads[linked.main_threads] = threads[linked.calls.track[linked.launch[linked.launch >= 0]]] = True
    on_host = threads[operators.track]
    shortest = int((end - start).min()) // 2
    events = Spans.join([_lasting(it, threads[it.track], shortest) for it in (operators, linked.calls)])
    functions = _lasting(linked.trace.tables.frames, is_main_function(linked), shortest)
    computing = np.flatnonzero(on_host & ~linked.is_label)
    computing = computing[np.argsort(operators.start[computing], kind="stable")]
    before: Ints = np.searchsorted(operators.start[computing], start) - 1

    def innermost(spans: Spans, index: int) -> str | None:
        shared = np.minimum(spans.end, end[index]) - np.maximum(spans.start, start[index])
        rows = np.flatnonzero(2 * shared >= end[index] - start[index])
        return labels[spans.name[rows[spans.duration[rows].argmin()]]] if len(rows) else None

    return [
        IdleStretch(
            start_us=start[index] / 1000,
            duration_us=(end[index] - start[index]) / 1000,
            step=numbers[steps[index]] if numbers else None,
            cause=PART_LABELS[parts[causes[index]]],
            host=innermost(events, index),
            function=innermost(functions, index),
            after=labels[operators.name[computing[before[index]]]] if before[index] >= 0 else None,
        )
        for index in range(len(start))
    ]


def _lasting(spans: Spans, chosen: Mask, shortest: int) -> Spans:
    return Spans(spans.name, spans.track, spans.start, spans.end)[chosen & (spans.duration >= shortest)]
