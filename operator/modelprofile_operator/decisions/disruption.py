"""A run whose Job cannot go on starts afresh under a new one."""

from datetime import datetime

from modelprofile.api.status import Reason, Status

from .state import State, failed, quote

# A workload that fills its node's memory or disk is evicted every time.
_MOST_RETRIES = 10


class Restart(Exception):
    """For a run that never started it is still the same wait, which startTimeoutSeconds ends."""

    def __init__(self, meanwhile: State | None = None, retry_at: datetime | None = None) -> None:
        self._meanwhile, self._retry_at = meanwhile, retry_at

    def give_up(self, status: Status) -> State | None:
        return None

    def carry_over(self, old: Status, new: Status) -> Status:
        assert old.run and new.run
        new.run.disruptions, new.run.pending_since = old.run.disruptions, old.run.pending_since
        if self._meanwhile:
            new.reason, new.message, new.run.retry_at = self._meanwhile.reason, self._meanwhile.message, self._retry_at
        return new


class Disrupted(Restart):
    """The cluster ended the run's pod. That is not retried for ever."""

    def __init__(self, cause: str) -> None:
        super().__init__()
        self._cause = cause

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
        assert old.run and new.run
        new.run.disruptions = (old.run.disruptions or 0) + 1
        return new
