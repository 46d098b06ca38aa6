import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from modelprofile.analysis.intervals import Intervals

pairs = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 12)), max_size=12)


def build(spans):
    start = np.array([start for start, _ in spans], np.int64)
    return Intervals.covering(start, start + np.array([length for _, length in spans], np.int64))


def moments(spans):
    return {time for start, length in spans for time in range(start, start + length)}


def moments_of(intervals):
    assert (intervals.end > intervals.start).all() and (intervals.start[1:] > intervals.end[:-1]).all()
    return moments(zip(intervals.start, intervals.end - intervals.start, strict=True))


@given(pairs, pairs)
def test_set_algebra_agrees_with_sets(left, right):
    assert moments_of(build(left) | build(right)) == moments(left) | moments(right)
    assert moments_of(build(left) & build(right)) == moments(left) & moments(right)
    assert moments_of(build(left) - build(right)) == moments(left) - moments(right)
    assert build(left).total == len(moments(left))


@given(pairs)
def test_time_before_a_moment_agrees_with_counting(spans):
    expected = [sum(moment < time for moment in moments(spans)) for time in range(80)]
    assert build(spans).before(np.arange(80)).tolist() == expected


@given(pairs.filter(moments))
def test_time_at_finds_the_end_of_each_amount(spans):
    ordered = sorted(moments(spans))
    assert build(spans).time_at(np.arange(1, len(ordered) + 1)).tolist() == [moment + 1 for moment in ordered]
