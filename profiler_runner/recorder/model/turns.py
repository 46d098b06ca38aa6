"""Times a model in turns with one in another process. `modelprofile run --against` says whose turn it is."""

import math
import statistics
import time

from ..benchmark import Call, Timings, time_calls, warm_up
from ..scratch import Scratch

TURNS = 16
_SHORTEST_TURN_SECONDS = 0.03
_CALLS_WORTH_SETTLING = 10


def measure_in_turns(call: Call, calls: int, seconds: float, scratch: Scratch) -> tuple[Timings, int]:
    """The timings, and how many calls came before them. Each turn ends with a line: its median, if timed."""
    with scratch.turn_ended.open("w", buffering=1) as ended, scratch.turn_begins.open() as begins:

        def wait(*figures: float) -> None:
            print(*figures, file=ended)
            begins.readline()

        wait()
        warmup_calls, turns = warm_up(call), list[Timings]()
        wait()
        for _ in range(TURNS):
            # The other model has had the caches. Among few calls that hardly shows, and a stall might be lost.
            if turns and len(turns[-1].latencies) >= _CALLS_WORTH_SETTLING:
                call()
            turns.append(time_calls(call, math.ceil(calls / TURNS), max(seconds / TURNS, _SHORTEST_TURN_SECONDS)))
            wait(statistics.median(turns[-1].latencies))
    latencies = [latency for turn in turns for latency in turn.latencies]
    return Timings(latencies, sum(turn.seconds for turn in turns), time.time()), warmup_calls
