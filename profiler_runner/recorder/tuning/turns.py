"""Times a candidate against the original in turns, so that whatever else slows the machine slows both."""

import statistics

from ..benchmark import percentile, tail
from ..contract import Candidate, Goal
from ..speedup import speedup
from .messages import TakeTurn, Turn
from .processes import TrialProcess

_TURN_SECONDS = 0.12


class Side:
    def __init__(self, process: TrialProcess, batch_size: int) -> None:
        self._process, self._batch_size = process, batch_size
        self._turns: list[Turn] = []

    def take_turn(self, deadline: float) -> None:
        self._turns.append(self._process.ask(TakeTurn(_TURN_SECONDS), Turn, deadline))

    @property
    def latencies_ms(self) -> list[float]:
        return sorted(1000 * latency for turn in self._turns for latency in turn.latencies)

    @property
    def throughput(self) -> float:
        return self._batch_size * len(self.latencies_ms) / sum(turn.seconds for turn in self._turns)

    def costs(self, goal: Goal) -> list[float]:
        if goal == "Latency":
            return [statistics.median(turn.latencies) for turn in self._turns]
        return [turn.seconds / len(turn.latencies) / self._batch_size for turn in self._turns]

    def describe(self, result: Candidate) -> None:
        ordered = self.latencies_ms
        result.latency_p50_ms, result.latency_p99_ms = percentile(ordered, 50), tail(ordered, 99)
        result.throughput = self.throughput


def describe_pair(result: Candidate, original: Side, candidate: Side, goal: Goal) -> None:
    """The speedup is the ratio of the figures beside it, and the rounds' own ratios give its interval."""
    candidate.describe(result)
    result.original_p50_ms, result.original_throughput = percentile(original.latencies_ms, 50), original.throughput
    if goal == "Latency":
        result.speedup = result.original_p50_ms / percentile(candidate.latencies_ms, 50)
    else:
        result.speedup = candidate.throughput / original.throughput
    if len(costs := original.costs(goal)) > 1:
        low, high = speedup(costs, candidate.costs(goal))[1]
        result.speedup_interval = min(low, result.speedup), max(high, result.speedup)
