"""Has every torch process of the run's pods traced over the same seconds, or says why that cannot be."""

import time
from collections.abc import Callable, Iterable

from ..contract import Failure, Plan, Reason
from ..scratch import Scratch
from .messages import HEARTBEAT_SECONDS, LEAD_SECONDS, MOST_TRIES, Order, Outcome
from .server import Pod, Server

_CALL_SECONDS = 15
_SILENCE_SECONDS = 6
_SURVEY_SECONDS = 6
# torch asks for orders while it is still being imported.
_IMPORT_SECONDS = 10
# What a loop of the smallest operators writes.
_MOST_BYTES_A_SECOND = 200e6
_SAMPLE_SECONDS = 0.1
_MOST_SAMPLES = 25
"""A trace is at most this many times as long as the sample before it."""
_PROBLEMS = {
    Outcome.OWN_PROFILER: (
        "{} has its own profiler running, which goes first. Run again when it has stopped, or give its traces to "
        "`modelprofile analyze`."
    ),
    Outcome.TOO_LARGE: "{} wrote a trace that grew too large for it, and that was removed. Lower target.seconds.",
    Outcome.MISSED: "{} was too slow to take the order to trace. Run again when its node is less busy.",
    Outcome.NOT_WRITTEN: (
        "{} wrote no trace. A profiler of its own may have started, or its node's disk is full: its log says which. "
        "Run again after that."
    ),
}


class TargetError(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        self.failure = Failure(reason, message)


def collect(scratch: Scratch) -> int:
    recording = scratch.new_recording(rank=0, local_ranks=1)
    scratch.traces.mkdir(exist_ok=True)
    # No deadline: another profile may have the pods first.
    while not scratch.roster.exists() or not scratch.roster.stat().st_size:
        time.sleep(0.05)
    server = Server(scratch.roster, scratch.traces)
    try:
        Collector(server, scratch.read_plan()).run()
    except TargetError as error:
        recording.failure = error.failure
    recording.notes = server.notes
    scratch.save_recording(recording)
    return 1 if recording.failure else 0


class Collector:
    def __init__(self, server: Server, plan: Plan) -> None:
        self._server, self._plan = server, plan
        self._pods = list(server.pods.values())
        self._orders = 0
        for pod in self._pods:
            pod.with_helpers = plan.target.restarted_children

    def run(self) -> None:
        self._await_calls()
        self._survey()
        seconds = self._affordable_seconds(self._plan.target.seconds)
        self._trace(seconds, sends_traces=True)
        if seconds < (wanted := self._plan.target.seconds):
            self._server.notes.append(
                f"Traced for {seconds:g} s instead of {wanted:g}, since a pod has no room for more."
            )
        spared = ""
        if helped := [pod for pod in self._pods if pod.has_helpers and not pod.with_helpers]:
            spared = (
                f"{_named(helped)} has child processes that come and go, which were not traced. If they are the ranks "
                "of a launcher, set target.restartedChildren."
            )
            self._server.notes.append(spared)
        if error := self._server.write_error:
            message = f"The traces could not be kept: {error.strerror}. Make room on the run's node."
            raise TargetError(Reason.PUBLISH_FAILED, message)
        idle = [pod for pod in self._pods if not pod.traces]
        if len(idle) == len(self._pods):
            raise TargetError(
                Reason.TARGET_NOT_TRACEABLE,
                f"{_named(idle)} ran no torch operator in the {seconds:g} s that were traced. "
                + (spared or "Run again while it is at work, or raise target.seconds."),
            )
        if idle:
            self._server.notes.append(f"{_named(idle)} ran no torch operator, and is left out.")

    def _await_calls(self) -> None:
        if not self._wait(lambda: all(pod.heartbeat for pod in self._pods), _CALL_SECONDS):
            raise TargetError(
                Reason.TARGET_UNREACHABLE,
                f"{_named(pod for pod in self._pods if not pod.heartbeat)} did not call within {_CALL_SECONDS} s. If "
                f"it is still running, a NetworkPolicy is the usual cause: allow TCP port {self._server.port} from it "
                "to pods with the label app.kubernetes.io/managed-by=modelprofile, as both egress and ingress.",
            )

    def _survey(self) -> None:
        def profiling() -> list[Pod]:
            return [pod for pod in self._pods if any(each.is_profiling for each in pod.processes)]

        self._wait(lambda: all(pod.processes for pod in self._pods) and not profiling(), _SURVEY_SECONDS)
        if not (ages := [each.age_seconds for pod in self._pods for each in pod.processes]):
            raise TargetError(
                Reason.TARGET_NOT_TRACEABLE,
                f"{_named(self._pods)} has no torch process. Run again once torch is imported, and check "
                "target.container. The process must keep its container's KINETO_ variables.",
            )
        if pods := profiling():
            raise TargetError(Reason.TARGET_NOT_TRACEABLE, _PROBLEMS[Outcome.OWN_PROFILER].format(_named(pods)))
        self._wait(lambda: False, _IMPORT_SECONDS - min(ages))

    def _affordable_seconds(self, wanted: float) -> float:
        """A trace cannot be stopped, and grows in the job's own memory. Where that could hurt, a sample goes first."""
        if all(len(pod.processes) * wanted * _MOST_BYTES_A_SECOND <= pod.room_bytes for pod in self._pods):
            return wanted
        sample = _SAMPLE_SECONDS
        while True:
            self._trace(sample, sends_traces=False)
            # Half of the room is kept in reserve, since a sample may not be typical.
            times = min(pod.room_bytes / 2 / (sum(each.bytes for each in pod.results) or 1) for pod in self._pods)
            if (seconds := min(wanted, sample * times)) <= sample * _MOST_SAMPLES:
                return min(wanted, max(_SAMPLE_SECONDS, round(seconds, 2)))
            sample *= _MOST_SAMPLES

    def _trace(self, seconds: float, *, sends_traces: bool) -> None:
        for _ in range(MOST_TRIES):
            self._give_order(seconds, sends_traces)
            if not self._with(Outcome.MISSED):
                break
        for outcome, problem in _PROBLEMS.items():
            if pods := self._with(outcome):
                raise TargetError(Reason.TARGET_NOT_TRACEABLE, problem.format(_named(pods)))
        ended = self._with(Outcome.ENDED)
        if lost := [pod for pod in ended if not (pod.traces if sends_traces else pod.processes)]:
            raise _lost(lost)
        if ended and sends_traces:
            self._server.notes.append(f"{_named(ended)} had a process that ended while it was traced, and is left out.")

    def _give_order(self, seconds: float, sends_traces: bool) -> None:
        self._orders += 1
        slowest = max((each.poll_seconds for pod in self._pods for each in pod.processes), default=0)
        lead = LEAD_SECONDS + slowest + 2 * HEARTBEAT_SECONDS
        print(f"Tracing {', '.join(pod.name for pod in self._pods)} for {seconds:g} s")
        asked = [pod for pod in self._pods if pod.processes]
        self._server.give(Order(self._orders, [], lead, seconds, 0, self._plan.profiler.record_shapes, sends_traces))
        self._wait(lambda: all(pod.heartbeat and pod.heartbeat.finished_order == self._orders for pod in self._pods))
        if restarted := [pod for pod in asked if not pod.results]:  # A new sidecar knows nothing of the order.
            raise _lost(restarted)

    def _with(self, outcome: Outcome) -> list[Pod]:
        return [pod for pod in self._pods if any(each.outcome is outcome for each in pod.results)]

    def _wait(self, holds: Callable[[], bool], seconds: float = float("inf")) -> bool:
        deadline = time.monotonic() + seconds
        while not holds():
            now = time.monotonic()
            if silent := [pod for pod in self._pods if pod.heartbeat and now > pod.heard_at + _SILENCE_SECONDS]:
                raise _lost(silent)
            if now > deadline:
                return False
            time.sleep(0.05)
        return True


def _lost(pods: list[Pod]) -> TargetError:
    return TargetError(
        Reason.TARGET_UNREACHABLE,
        f"{_named(pods)} ended, or lost its connection, while it was being traced. Run again while it is running.",
    )


def _named(pods: Iterable[Pod]) -> str:
    first, *others = (pod.name for pod in pods)
    return f"The pod {first}" + (f", like {len(others)} more," if others else "")
