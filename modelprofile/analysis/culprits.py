"""Which Python function the main thread was in, while nothing was being computed."""

import re
import sys
from dataclasses import dataclass

from .intervals import Intervals
from .linking import LinkedTrace
from .nesting import Forest, is_among, sum_by
from .origins import is_users_source
from .reading.columns import Mask

_SMALLEST_SHARE = 0.2
_PACKAGE = re.compile(r"(?:.*/lib/python[\d.]+/)?(\w*)")
_is_anonymous = re.compile(r": <(?!module)\w+>$").search


@dataclass
class Culprit:
    function: str
    share: float


def _is_named_source(frame: str) -> bool:
    """Time in the standard library or a comprehension counts for the function that called it."""
    package = _PACKAGE.match(frame)
    assert package
    return is_users_source(frame) and not _is_anonymous(frame) and package[1] not in sys.stdlib_module_names


def is_main_function(linked: LinkedTrace) -> Mask:
    """Frames of the user's functions on the main thread. Another thread's frames last as long while it sleeps."""
    frames = linked.trace.tables.frames
    return linked.trace.named(frames, _is_named_source) & is_among(frames.track, linked.main_threads)


def find_culprits(linked: LinkedTrace, *stretches: Intervals) -> list[Culprit | None]:
    """For each stretch, the function with most of it; None without stacks, or when no function stands out."""
    trace, table = linked.trace, linked.trace.tables.frames
    if not len(table):
        return [None] * len(stretches)
    frames = Forest(table, is_main_function(linked))

    def culprit(stretch: Intervals) -> Culprit | None:
        inside = stretch.within(frames.spans.start, frames.spans.end)
        by_name = sum_by(frames.spans.name, inside - sum_by(frames.parent, inside, len(inside)), len(trace.labels))
        share = by_name.max(initial=0) / max(stretch.total, 1)
        return Culprit(trace.labels[by_name.argmax()], min(share, 1)) if share >= _SMALLEST_SHARE else None

    return [culprit(stretch) for stretch in stretches]
