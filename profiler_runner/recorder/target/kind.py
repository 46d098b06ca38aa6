"""A target, as the supervisor sees it: only our collector runs here."""

from ..contract import Exit
from ..kind import Kind
from ..launch import Launch, own_launch


class TargetKind(Kind):
    timeout_remedy = "Raise timeoutSeconds, or lower target.seconds."
    runs_here = False

    def launch(self) -> Launch:
        return own_launch(self._plan, "collector")

    def shortfall(self) -> str | None:
        return None if any(self._scratch.traces.glob("*.json")) else "No trace was collected."

    def wrap_up(self, exit: Exit, deadline: float) -> None:
        exit.traced_only = True
