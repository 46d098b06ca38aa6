import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelprofile.analysis.errors import TraceError
from modelprofile.analysis.nesting import MAX_DEPTH, NONE, Forest
from modelprofile.analysis.reading.columns import Spans

spans = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30), st.integers(0, 30)), max_size=25)


def forest_of(rows):
    track, start, length = np.array(rows, np.int64).reshape(-1, 3).T
    return Forest(Spans(track, track, start, start + length))


def parents_by_stack(rows):
    parents, stack = {}, []
    for row in sorted(range(len(rows)), key=lambda row: (rows[row][0], rows[row][1], -rows[row][2])):
        track, start, length = rows[row]
        while stack and (stack[-1][1] != track or start >= stack[-1][2] or start + length > stack[-1][2]):
            stack.pop()
        parents[row] = stack[-1][0] if stack else NONE
        stack.append((row, track, start + length))
    return parents


def ancestors(forest, index):
    while index != NONE:
        yield index
        index = forest.parent[index]


@given(spans)
def test_parents_agree_with_a_stack(rows):
    forest = forest_of(rows)
    found = {row: NONE if up == NONE else forest.rows[up] for row, up in zip(forest.rows, forest.parent, strict=True)}
    assert found == parents_by_stack(rows)


@given(spans, st.integers(0, 3), st.integers(0, 60))
def test_innermost_is_the_latest_span_still_open(rows, track, time):
    forest = forest_of(rows)
    table = forest.spans
    still_open = np.flatnonzero((table.track == track) & (table.start <= time) & (table.end > time))
    assert forest.innermost(np.array([track]), np.array([time])).tolist() == [max(still_open, default=NONE)]


@given(spans)
def test_totals_and_inheritance_agree_with_walking_up(rows):
    forest, count = forest_of(rows), len(rows)
    totals = [sum(index in ancestors(forest, inner) for inner in range(count)) for index in range(count)]
    assert forest.totals(np.ones(count)).tolist() == totals
    own = np.where(np.arange(count) % 3 == 0, np.arange(count), NONE)
    nearest = [next((up for up in ancestors(forest, index) if up % 3 == 0), NONE) for index in range(count)]
    assert forest.inherited(own).tolist() == nearest


def test_calls_nested_past_the_limit_are_refused():
    forest = forest_of([(0, depth, 2 * (MAX_DEPTH + 9 - depth)) for depth in range(MAX_DEPTH + 1)])
    with pytest.raises(TraceError, match="nested more than"):
        forest.totals(np.ones(MAX_DEPTH + 1))
