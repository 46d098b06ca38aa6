"""Shares tuning's time limit among its trials."""

import time

from .setting import Setting

# One candidate that hangs must leave time for the others.
_SHARE_FOR_ONE_TRIAL = 0.6
_LEAST_COMPILING_SECONDS = 10


class Clock:
    def __init__(self, deadline: float, limit: float, starting_seconds: float, original: Setting) -> None:
        """`starting_seconds` is how long a new process takes to import its libraries and load the model."""
        self._deadline, self._longest = deadline, limit * _SHARE_FOR_ONE_TRIAL
        self._starting, self._original = starting_seconds, original

    def available(self, best: Setting | None) -> float:
        """Enough is kept back to confirm the best so far."""
        left = self._deadline - time.monotonic()
        if best is None or best is self._original or best.is_confirmed:
            return left
        # A compiler's second run finds most of its work in its cache.
        loading = best.loading_seconds * (0.5 if best.is_slow else 1)
        return left - 1.5 * (self._starting + loading) - 3 - self._calls(12, best)

    def least(self, setting: Setting) -> float:
        """With less time than this, its trial is not worth starting."""
        return 1 + self._calls(8, setting) + (_LEAST_COMPILING_SECONDS if setting.is_slow else 0)

    def most(self, setting: Setting) -> float:
        """A change with nothing to export or compile that takes longer hangs, or is far too slow."""
        if any(change.group in ("engine", "cudnn") for change in setting.changes):
            return self._longest
        return min(self._longest, 10 + 2 * (self._starting + self._original.loading_seconds) + self._calls(60, setting))

    def _calls(self, count: int, setting: Setting) -> float:
        """What the original would take for them, at the setting's batch size."""
        original = self._original.result
        return count * (original.latency_p50_ms or 0) / 1000 * max(1, setting.result.batch_size / original.batch_size)
