"""Python functions that were already running when tracing began.

torch names such a frame after the line that it had reached, and keeps that name for as long as the function runs.
"""

import re

import numpy as np

from .reading.columns import Mask, Trace

_LINE = re.compile(r"\(\d+\)(?=: )")


def drop_lines_of_open_frames(trace: Trace) -> Mask:
    """Renames `train.py(57): main` to `train.py: main` for those frames, and says which they are."""
    frames, operators = trace.tables.frames, trace.tables.operators
    is_open = np.zeros(len(frames), bool)
    for source in trace.sources if len(frames) else ():
        in_cycle = ~is_open & (frames.start <= source.end) & (frames.end >= source.start)
        first_operator = operators.start[operators.start >= source.start].min(initial=source.end)
        # They are recorded first, each inside the one before, so they all begin before any frame ends.
        first_end = np.full(len(trace.labels), source.end)
        is_candidate = (frames.start <= first_operator) & (frames.end >= source.start - 10**9) & ~is_open
        np.minimum.at(first_end, frames.track[is_candidate], frames.end[is_candidate])
        is_open |= in_cycle & is_candidate & (frames.start < first_end[frames.track])
    numbers: dict[str, int] = {}
    for row in np.flatnonzero(is_open).tolist():
        name = _LINE.sub("", trace.labels[frames.name[row]], count=1)
        if name not in numbers:
            numbers[name] = len(trace.labels)
            trace.labels.append(name)
        frames.name[row] = numbers[name]
    vars(frames).pop("distinct_names", None)
    return is_open
