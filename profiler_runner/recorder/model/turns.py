"""Times a model in turns with one in another process. `modelprofile run --against` says whose turn it is."""

import math
import statistics
import time

from ..benchmark import Call, Timings, time_calls, warm_up
from ..scratch import Scratch

TIMED_TURNS = 16
"""As many as these make up the benchmark's length."""
TIMED = "timed"
"""What a turn that is to be timed begins with."""
_SHORTEST_TURN_SECONDS = 0.03
_CALLS_WORTH_SETTLING = 10


class Turns:
    """They are: loading, warming up, the timed ones, saving the benchmark, tracing, and all the rest."""

    def __init__(self, scratch: Scratch) -> None:
        self._ended, self._begins = scratch.turn_ended.open("w", buffering=1), scratch.turn_begins.open()

    def wait(self, *figures: float) -> bool:
        """End this turn, and say whether the next is timed. Once nobody gives turns any more, it returns at once."""
        print(*figures, file=self._ended)
        return self._begins.readline().strip() == TIMED

    def measure(self, call: Call, calls: int, seconds: float) -> tuple[Timings, int]:
        """The timings, and how many calls came before them. Each timed turn reports its median."""
        self.wait()
        warmup_calls, turns = warm_up(call), list[Timings]()
        extent = math.ceil(calls / TIMED_TURNS), max(seconds / TIMED_TURNS, _SHORTEST_TURN_SECONDS)
        is_timed = self.wait()
        while is_timed:
            # The other model has had the caches. Among few calls that hardly shows, and a stall might be lost.
            if turns and len(turns[-1].latencies) >= _CALLS_WORTH_SETTLING:
                call()
            turns.append(time_calls(call, *extent))
            is_timed = self.wait(statistics.median(turns[-1].latencies))
        latencies = [latency for turn in turns for latency in turn.latencies]
        return Timings(latencies, sum(turn.seconds for turn in turns), time.time()), warmup_calls
