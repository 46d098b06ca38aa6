"""Times a candidate against the original in turns, so that whatever else slows the machine slows both."""

import contextlib
import os
import signal
import socket
import statistics
import subprocess
import time
from dataclasses import dataclass, field
from typing import TypeVar

from ..benchmark import percentile, tail
from ..codec import decode, encode
from ..contract import Candidate, Failure, Goal, Plan, TakeTurn, TrialAnswer, TrialRequest, Turn
from ..launch import own_launch
from ..log import Log

Answer = TypeVar("Answer")
_ROUNDS = 8
_TURN_SECONDS = 0.12


class TrialFailed(Exception):
    def __init__(self, process: "TrialProcess", message: str) -> None:
        super().__init__(message)
        self.process = process


class TrialProcess:
    def __init__(self, plan: Plan, log: Log) -> None:
        self._socket, theirs = socket.socketpair()
        self._channel = self._socket.makefile("rw")
        launch = own_launch(plan, "trial")
        with theirs:
            self._process = subprocess.Popen(
                launch.command,
                env=launch.environment,
                stdin=theirs.fileno(),
                stdout=log.inlet,
                stderr=log.inlet,
                start_new_session=True,
            )

    def ask(self, request: TrialRequest, expected: type[Answer], deadline: float) -> Answer:
        try:
            self._socket.settimeout(max(0.001, deadline - time.monotonic()))
            print(encode(request), file=self._channel, flush=True)
            line = self._channel.readline()
        except TimeoutError:
            raise TrialFailed(self, "Did not finish in time.") from None
        except OSError:
            line = ""
        if not line:
            code = self._process.wait()
            how = f"status {code}" if code >= 0 else signal.strsignal(-code)
            raise TrialFailed(
                self, "Was killed, usually for lack of memory." if code == -signal.SIGKILL else f"Crashed ({how})."
            )
        answer = decode(TrialAnswer, line)
        if isinstance(answer, Failure):
            raise TrialFailed(self, answer.message)
        assert isinstance(answer, expected)
        return answer

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        with contextlib.suppress(OSError):
            self._channel.close()
        self._socket.close()


@dataclass
class Turns:
    batch_size: int
    turns: list[Turn] = field(default_factory=list)

    @property
    def slowest_ms(self) -> float:
        return 1000 * max(latency for turn in self.turns for latency in turn.latencies)

    def describe(self, result: Candidate) -> None:
        ordered = sorted(1000 * latency for turn in self.turns for latency in turn.latencies)
        result.throughput = self.batch_size * len(ordered) / sum(turn.seconds for turn in self.turns)
        result.latency_p50_ms, result.latency_p99_ms = percentile(ordered, 50), tail(ordered, 99)

    def costs(self, goal: Goal) -> list[float]:
        if goal == "Latency":
            return [statistics.median(turn.latencies) for turn in self.turns]
        return [turn.seconds / len(turn.latencies) / self.batch_size for turn in self.turns]


def take_turns(trials: list[tuple[TrialProcess, Turns, float]]) -> None:
    """Each with a record to fill, and its deadline."""
    for number in range(_ROUNDS):
        for process, record, deadline in trials[:: -1 if number % 2 else 1]:
            record.turns.append(process.ask(TakeTurn(_TURN_SECONDS), Turn, deadline))
