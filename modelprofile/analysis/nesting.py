"""Which span encloses which, thread by thread."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from .errors import TraceError
from .reading.columns import Floats, Ints, Mask, Spans

MAX_DEPTH = 5000
NONE = -1


def pick(values: Ints, rows: Ints) -> Ints:
    """`values[rows]`, where the row NONE gives NONE."""
    padded: Ints = np.concatenate((values, [NONE]))
    return padded.take(rows)


def sum_by(rows: Ints, values: Ints | Floats, length: int) -> Floats:
    """Add each value to its row, leaving out those of the row NONE."""
    return np.bincount(rows + 1, values, length + 1)[1:].astype(np.float64, copy=False)


def is_among(values: Ints, chosen: Ints) -> Mask:
    """For small numbers such as labels, for which a table is quicker than np.isin."""
    table = np.zeros(max(values.max(initial=0), chosen.max(initial=0)) + 1, bool)
    table[chosen] = True
    return table.take(values)


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and which of them each key is."""
    ordered = np.sort(keys)
    values = ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(keys)]]
    return values, np.searchsorted(values, keys)


class Forest[Table: Spans]:
    """Spans in pre-order. As in torch, a span's parent is the innermost one that contains all of it."""

    def __init__(self, table: Table, chosen: Mask | None = None) -> None:
        rows = np.arange(len(table)) if chosen is None else np.flatnonzero(chosen)
        self.rows: Ints = rows[_pre_order(table.track[rows], table.start[rows], table.end[rows])]
        """For each span, its row in the table."""
        self.spans = table[self.rows]
        self._first_of_track = np.flatnonzero(np.diff(self.spans.track, prepend=NONE))
        previous = np.arange(len(self.rows)) - 1
        must_reach = np.maximum(self.spans.end, self.spans.start + 1)
        for first, end in pairwise([*self._first_of_track.tolist(), len(previous)]):
            is_root = np.maximum.accumulate(self.spans.end[first : end - 1]) < must_reach[first + 1 : end]
            previous[first], previous[first + 1 : end][is_root] = NONE, NONE
        # Resolving in place doubles the reach of each round, so long runs of siblings cost little.
        self.parent: Ints = previous
        self._climb(previous, must_reach)

    def innermost(self, track: Ints, time: Ints) -> Ints:
        """The innermost span of each track that is open at each time, or NONE."""
        found = np.full(len(time), NONE)
        order = np.argsort(track, kind="stable")
        own_tracks = self.spans.track[self._first_of_track]
        asked = zip(*(np.searchsorted(track[order], own_tracks, side) for side in ("left", "right")), strict=True)
        ends = np.append(self._first_of_track, len(self.rows))[1:]
        for first, end, (low, high) in zip(self._first_of_track, ends, asked, strict=True):
            begun = np.searchsorted(self.spans.start[first:end], time[order[low:high]], side="right")
            found[order[low:high]] = np.where(begun > 0, first + begun - 1, NONE)
        self._climb(found, time + 1)
        return found

    def totals(self, own: Floats) -> Floats:
        """Each span's value plus those of all spans inside it."""
        totals = own.copy()
        for level in reversed(self._levels[1:]):
            np.add.at(totals, self.parent[level], totals[level])
        return totals

    def inherited(self, own: Ints) -> Ints:
        """Each span's value or, where that is NONE, its nearest ancestor's."""
        values = own.copy()
        for level in self._levels[1:]:
            values[level] = np.where(values[level] == NONE, values[self.parent[level]], values[level])
        return values

    def inside(self, chosen: Mask) -> Mask:
        """The chosen spans, and all spans inside them."""
        return self.inherited(np.where(chosen, 0, NONE)) != NONE if chosen.any() else chosen

    def _climb(self, candidates: Ints, must_reach: Ints) -> None:
        unsettled = np.flatnonzero(candidates != NONE)
        for _ in range(MAX_DEPTH):
            unsettled = unsettled[self.spans.end[candidates[unsettled]] < must_reach[unsettled]]
            if not len(unsettled):
                return
            candidates[unsettled] = self.parent[candidates[unsettled]]
            unsettled = unsettled[candidates[unsettled] != NONE]
        raise _too_deep()

    @cached_property
    def _levels(self) -> list[Ints]:
        depth, ancestor = (self.parent != NONE).astype(np.int32), self.parent.copy()
        while len(climbing := np.flatnonzero(ancestor != NONE)):
            depth[climbing] += depth[ancestor[climbing]]
            ancestor[climbing] = ancestor[ancestor[climbing]]
        if depth.max(initial=0) >= MAX_DEPTH:
            raise _too_deep()
        return np.split(np.argsort(depth.astype(np.int16), kind="stable"), np.cumsum(np.bincount(depth))[:-1])


def _pre_order(track: Ints, start: Ints, end: Ints) -> Ints:
    # Files are nearly sorted by start but not by end, so ends are sorted only among spans that start together.
    order = np.lexsort((start, track))
    same = (np.diff(start[order]) == 0) & (np.diff(track[order]) == 0)
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    rows = order[tied]
    order[tied] = rows[np.lexsort((-end[rows], start[rows], track[rows]))]
    return order


def _too_deep() -> TraceError:
    return TraceError(f"calls are nested more than {MAX_DEPTH} deep")
