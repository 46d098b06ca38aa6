"""A run that the cluster ended starts afresh, but not for ever."""

from modelprofile.api.status import Reason, Status

from .state import State, failed, quote

# A workload that fills its node's memory or disk is evicted every time.
_MOST_RETRIES = 10


class Disrupted(Exception):
    def __init__(self, cause: str, *, had_started: bool) -> None:
        self._cause, self._had_started = cause, had_started

    def give_up(self, status: Status) -> State | None:
        if not status.run or (status.run.disruptions or 0) < _MOST_RETRIES:
            return None
        return failed(
            Reason.WORKLOAD_FAILED,
            f"The run was evicted or preempted {_MOST_RETRIES + 1} times in a row. "
            f"{quote(self._cause or 'No cause was given')}. "
            "Request the memory and disk that it needs in pod.resources, or raise its priority.",
        )

    def carry_over(self, old: Status, new: Status) -> Status:
        """One that never started is still the same wait, which startTimeoutSeconds ends."""
        assert old.run and new.run
        new.run.disruptions = (old.run.disruptions or 0) + self._had_started or None
        new.run.pending_since = None if self._had_started else old.run.pending_since
        return new
