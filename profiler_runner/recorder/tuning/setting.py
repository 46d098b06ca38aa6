"""A combination of changes at one batch size, and how it is judged."""

import math
from dataclasses import dataclass
from pathlib import Path

from ..contract import Budget, Candidate
from .messages import Option

ORIGINAL = "original"
# Two processes of one setting differ by about this much, which the interval of one pair cannot show.
SMALLEST_GAIN = 1.03


@dataclass
class Setting:
    changes: tuple[Option, ...]
    result: Candidate
    folder: Path
    """Holds its tuned.py."""
    needs_real_inputs: bool = False
    slowest_ms: float | None = None
    """What a limit on p99 is held against where there were too few calls for one."""
    loading_seconds: float = 0.0
    is_confirmed: bool = False

    @property
    def has_file(self) -> bool:
        return any(change.has_file for change in self.changes)

    @property
    def is_slow(self) -> bool:
        return any(change.is_slow for change in self.changes)

    @property
    def is_sound(self) -> bool:
        return bool(self.result.outputs_match and self.result.speedup_interval) and not self.needs_real_inputs

    @property
    def is_broken(self) -> bool:
        return self.result.speedup is None or self.result.outputs_match is False

    def beats(self, other: "Setting") -> bool:
        """It has to be sure to beat the original, but only likely to beat another winner, or noise would hide it."""
        own, interval, rival = self.result.speedup, self.result.speedup_interval, other.result.speedup or 0
        if not self.is_sound or not own or not interval or (rival >= 1 and not self.is_faster_than(1)):
            return False
        return own > rival * SMALLEST_GAIN and math.sqrt(own * interval[0]) > rival

    def is_faster_than(self, speedup: float) -> bool:
        """By more than the noise."""
        return bool(self.result.speedup_interval and self.result.speedup_interval[0] > speedup * SMALLEST_GAIN)

    def fits(self, budget: Budget) -> bool:
        result = self.result
        if budget.max_memory_mi_b and result.peak_memory_mi_b is None:
            return False
        in_order = (
            (budget.min_throughput, result.throughput),
            (result.latency_p50_ms, budget.max_latency_p50_ms),
            (result.latency_p99_ms or self.slowest_ms, budget.max_latency_p99_ms),
            (result.peak_memory_mi_b, budget.max_memory_mi_b),
        )
        return all(lower is None or higher is None or lower <= higher for lower, higher in in_order)

    def verdict(self, budget: Budget) -> str:
        result = self.result
        if result.outputs_match is None:
            return "Slower."  # Dropped before its outputs were compared.
        if self.needs_real_inputs:
            return "Not recommended without real inputs: give some with model.inputs[].file."
        if not result.outputs_match:
            return "Changes the outputs."
        if not self.fits(budget):
            return "Outside the budget."
        if self.is_faster_than(1):
            return "Faster."
        is_slower = result.speedup_interval and result.speedup_interval[1] * SMALLEST_GAIN < 1
        return "Slower." if is_slower else "No gain beyond the noise."
