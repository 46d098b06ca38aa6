"""How two runs' figures differ, and whether by more than noise."""

import math
from typing import Literal

from .base import Record
from .status import Timing

# In percent. Two processes of one workload differ by about this much, which neither's own spread can show.
LEAST_NOISE = 5.0


class Difference(Record):
    """Of a figure that is better when lower."""

    before: float
    after: float
    percent: float
    spread_percent: float
    """What the measurements show of its uncertainty."""

    @classmethod
    def between(cls, before: float, after: float, *spreads: float | None) -> "Difference":
        spread = math.hypot(*(each or 0 for each in spreads))
        return cls(before=before, after=after, percent=100 * (after / before - 1), spread_percent=spread)

    @property
    def noise_percent(self) -> float:
        return max(LEAST_NOISE, 2 * self.spread_percent)

    @property
    def direction(self) -> Literal["Better", "Worse", "WithinNoise"]:
        ratio = 1 + self.percent / 100
        if max(ratio, 1 / ratio) <= 1 + self.noise_percent / 100:
            return "WithinNoise"
        return "Better" if ratio < 1 else "Worse"


class Slowdown(Record):
    p50: Difference
    p50_is_per_sample: bool
    mean: Difference | None
    """Unlike p50 it includes stalls. A run of the first release may lack it."""
    mean_is_per_sample: bool
    in_turns: bool = False


def find_slowdown(before: Timing, after: Timing) -> Slowdown | None:
    """In milliseconds. None unless both measured a latency."""
    if not before.latency_p50_ms or not after.latency_p50_ms:
        return None
    sizes = (before.batch_size, after.batch_size) if before.batch_size and after.batch_size else (1, 1)
    old_size, new_size = sizes if sizes[0] != sizes[1] else (1, 1)
    spreads = before.spread_percent, after.spread_percent
    p50 = Difference.between(before.latency_p50_ms / old_size, after.latency_p50_ms / new_size, *spreads)
    errors = [max(each.spread_percent or 0, each.mean_error_percent or 0) for each in (before, after)]
    mean = None
    if before.throughput and after.throughput:
        mean = Difference.between(1000 / before.throughput, 1000 / after.throughput, *errors)
    elif before.latency_mean_ms and after.latency_mean_ms:
        mean = Difference.between(before.latency_mean_ms, after.latency_mean_ms, *errors)
    has_samples = bool(before.throughput and after.throughput)
    return Slowdown(p50=p50, p50_is_per_sample=old_size != new_size, mean=mean, mean_is_per_sample=has_samples)
