"""Sets of moments in time, with set algebra."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .reading.columns import Ints, Mask, Spans

_FAR = np.array([2**62])


@dataclass(frozen=True)
class Intervals:
    """Sorted half-open intervals that neither touch nor are empty."""

    start: Ints
    end: Ints

    @classmethod
    def covering(cls, start: Ints, end: Ints) -> Self:
        if not (lasts := end > start).all():
            start, end = start[lasts], end[lasts]
        if not len(start):
            return cls(start, end)
        order = start.argsort(kind="stable")
        start, reach = start.take(order), np.maximum.accumulate(end.take(order))
        is_edge = np.ones(len(start) + 1, bool)
        is_edge[1:-1] = start[1:] > reach[:-1]
        return cls(start[is_edge[:-1]], reach[is_edge[1:]])

    @classmethod
    def of(cls, spans: Spans, rows: Mask | Ints | slice = slice(None)) -> Self:
        return cls.covering(spans.start[rows], spans.end[rows])

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Mask) -> "Intervals":
        return Intervals(self.start[rows], self.end[rows])

    def __or__(self, other: "Intervals") -> "Intervals":
        if not len(self) or not len(other):
            return self if len(self) else other
        return self.covering(np.concatenate((self.start, other.start)), np.concatenate((self.end, other.end)))

    def __invert__(self) -> "Intervals":
        start, end = np.concatenate((-_FAR, self.end)), np.concatenate((self.start, _FAR))
        return Intervals(start, end)[end > start]

    def __and__(self, other: "Intervals") -> "Intervals":
        few, many = sorted((self, other), key=len)
        if not len(few):
            return few
        # Each of the few meets a run of the many.
        first = many.end.searchsorted(few.start, side="right")
        counts = many.start.searchsorted(few.end) - first
        theirs = np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)
        start = np.maximum(few.start.repeat(counts), many.start[theirs])
        return Intervals(start, np.minimum(few.end.repeat(counts), many.end[theirs]))

    def __sub__(self, other: "Intervals") -> "Intervals":
        return self & ~other if len(other) else self

    @cached_property
    def _cumulative(self) -> Ints:
        return np.concatenate(([0], (self.end - self.start).cumsum()))

    @property
    def total(self) -> int:
        return int(self._cumulative[-1])

    def before(self, times: Ints) -> Ints:
        """How much of the set lies before each time."""
        if not len(self):
            return np.zeros_like(times)
        begun = np.searchsorted(self.start, times, side="right")
        return self._cumulative[begun] - np.where(begun > 0, np.maximum(self.end[begun - 1] - times, 0), 0)

    def contains(self, times: Ints) -> Mask:
        edges = np.stack([self.start, self.end], axis=1).ravel()
        inside: Mask = np.searchsorted(edges, times, side="right") & 1 == 1
        return inside

    def within(self, start: Ints, end: Ints) -> Ints:
        return self.before(end) - self.before(start)

    def time_at(self, amounts: Ints) -> Ints:
        """The earliest time before which each amount lies; the set must not be empty."""
        index = np.clip(np.searchsorted(self._cumulative, amounts) - 1, 0, len(self) - 1)
        times: Ints = self.start[index] + np.minimum(amounts, self.total) - self._cumulative[index]
        return times
