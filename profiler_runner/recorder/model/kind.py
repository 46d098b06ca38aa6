"""A model, as the supervisor sees it: our own program measures it and exits, and tuning may follow."""

import time

from ..contract import Exit
from ..kind import Kind
from ..launch import Launch, for_each_gpu, for_each_node, own_launch


class ModelKind(Kind):
    def launch(self) -> Launch:
        plan = self._plan
        has_ranks = plan.model.mode == "Training" and max(plan.gpus, 1) * plan.nodes > 1
        return (for_each_gpu if has_ranks else for_each_node)(own_launch(plan, "model"), plan)

    def shortfall(self) -> str | None:
        recordings = self._scratch.read_recordings()
        if recordings and all(recording.complete for recording in recordings):
            return None
        return f"The workload exited with status 0 before it was done. {self._log.describe_end()}"

    def wrap_up(self, exit: Exit, deadline: float) -> None:
        recordings = self._scratch.read_recordings()
        if self._plan.tuning.enabled and exit.code == 0 and recordings:
            from ..tuning.search import Search

            deadline = min(time.monotonic() + self._plan.tuning.time_limit_seconds, deadline)
            Search(self._scratch, self._plan, recordings[0], self._log, deadline).run()
