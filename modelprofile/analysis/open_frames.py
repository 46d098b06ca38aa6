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
    first = 0
    for source in (source for source in trace.sources if source.frames):
        own = slice(first, first := first + source.frames)
        track, start = frames.track[own], frames.start[own]
        # They are recorded first, each inside the one before, so they all begin before any frame ends.
        first_end = np.full(len(trace.labels), source.end)
        np.minimum.at(first_end, track, frames.end[own])
        first_operator = operators.start[operators.start >= source.start].min(initial=source.end)
        is_open[own] = (start < first_end[track]) & (start <= first_operator)
    numbers: dict[str, int] = {}
    for row in np.flatnonzero(is_open).tolist():
        name = _LINE.sub("", trace.labels[frames.name[row]], count=1)
        if name not in numbers:
            numbers[name] = len(trace.labels)
            trace.labels.append(name)
        frames.name[row] = numbers[name]
    vars(frames).pop("distinct_names", None)
    return is_open
