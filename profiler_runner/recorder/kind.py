"""What the supervisor needs to know about a kind of workload."""

from abc import ABC, abstractmethod

from .contract import Exit, Plan
from .launch import Launch
from .log import Log
from .scratch import Scratch


class Kind(ABC):
    poll_seconds: float | None = None
    """How often to call `poll`. Each wake-up takes a core from the workload for a moment, so None is never."""
    timeout_remedy = "Raise timeoutSeconds, or ask for fewer steps and a shorter benchmark."
    runs_here = True
    """Whether samples of this container's hardware say anything about the workload."""

    def __init__(self, scratch: Scratch, plan: Plan, log: Log) -> None:
        self._scratch, self._plan, self._log = scratch, plan, log

    @abstractmethod
    def launch(self) -> Launch:
        """How to start it."""

    def poll(self) -> Exit | None:
        """The exit to report, once it should be stopped."""
        return None

    def stop_watching(self) -> list[str]:
        """Called while its processes may still be there; returns notes for the report."""
        return []

    @abstractmethod
    def shortfall(self) -> str | None:
        """What is missing, although it has ended without an error."""

    @abstractmethod
    def wrap_up(self, exit: Exit, deadline: float) -> None:
        """What follows once all its processes have gone."""
