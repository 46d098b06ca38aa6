"""A script, as the supervisor sees it: the user's command, which we stop once its ranks have been recorded."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

from ..contract import Exit, Failure, Plan, Reason, Recording
from ..kind import Kind
from ..launch import Launch, for_each_gpu, for_each_node, join_paths, own_launch, workload_environment
from ..log import PROGRESS, Log
from ..processes import is_running
from ..scratch import PROGRAM, Scratch
from .hangs import find_hang
from .originals import KEEP_VARIABLE, put_back, refusal
from .stacks import StackSampler
from .startup import SUPERVISOR_VARIABLE

# A rank that is done waits this long for one that may never be, such as a pipeline stage that needs it.
_PATIENCE_WITH_RANKS = 120
_PEAKS_SECONDS = 30
_NO_STEPS = (
    "The script ended before any step of it was seen. It needs torch 2.4 or newer under Python 3.10 or newer, and "
    "must keep PYTHONPATH (so no `python -I`). With no optimizer and no module it has to run for 5 s or more."
)


class ScriptKind(Kind):
    poll_seconds = 0.5

    def __init__(self, scratch: Scratch, plan: Plan, log: Log) -> None:
        super().__init__(scratch, plan, log)
        self._script = plan.script
        self.timeout_remedy = (
            "With script.runToEnd the script has to end by itself: raise timeoutSeconds, or remove runToEnd."
            if self._script.run_to_end
            else f"{Kind.timeout_remedy} Steps inside a CUDA graph are not seen: set script.steps to Window."
        )
        self._stacks = StackSampler(scratch, str(Path(self._script.working_dir or ".").resolve()))
        self._first_done_at: float | None = None

    def launch(self) -> Launch:
        environment = workload_environment(self._plan) | {
            SUPERVISOR_VARIABLE: str(os.getpid()),
            "PYTHONPATH": join_paths(PROGRAM, os.environ.get("PYTHONPATH")),
            # Run from a virtual environment that is not active, `python` should still be the one that has torch.
            "PATH": join_paths(Path(sys.executable).parent, os.environ.get("PATH", os.defpath)),
        }
        # In a pod, volumes are read-only unless the spec says otherwise.
        if self._plan.is_local and not self._script.run_to_end:
            self._scratch.originals.mkdir()
            environment[KEEP_VARIABLE] = str(self._scratch.originals.stat().st_ctime_ns)
        launch = Launch(self._script.command, environment, self._script.working_dir)
        return (for_each_gpu if self._script.launcher == "Torchrun" else for_each_node)(launch, self._plan)

    def poll(self) -> Exit | None:
        if note := refusal(self._scratch.originals):
            return Exit(0, notes=[note])
        recordings = self._scratch.read_recordings()
        self._stacks.follow(recordings)
        if not any(recording.awaits_stop for recording in recordings):
            hang = find_hang(self._scratch.standstills, recordings, self._script.hang_seconds)
            return Exit(1, failure=Failure(Reason.HUNG, hang)) if hang else None
        self._first_done_at = self._first_done_at or time.monotonic()
        if _all_done(recordings) or time.monotonic() > self._first_done_at + _PATIENCE_WITH_RANKS:
            self._log.say(f"{PROGRESS}Recorded; stopping the script")
            return Exit(0)
        return None

    def stop_watching(self) -> list[str]:
        return self._stacks.finish()

    def shortfall(self) -> str | None:
        if any(each.failure and each.awaits_stop for each in self._scratch.read_recordings()):
            return "The script could not be recorded."
        has_steps = any(log.stat().st_size for log in self._scratch.recordings.glob("*.steps"))
        return None if has_steps or any(self._scratch.traces.glob("*.json")) else _NO_STEPS

    def wrap_up(self, exit: Exit, deadline: float) -> None:
        if exit.was_stopped:
            exit.notes += put_back(self._scratch.originals, self._log.say)
        if exit.code == 0 and self._plan.node == 0 and any(self._scratch.traces.glob("*.json")):
            self._measure_peaks(min(_PEAKS_SECONDS, deadline - time.monotonic()))

    def _measure_peaks(self, seconds: float) -> None:
        """The report does without them if that fails, as it does where our own Python has no torch."""
        launch = own_launch(self._plan, "peaks")
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run(launch.command, env=launch.environment, capture_output=True, timeout=seconds)


def _all_done(recordings: list[Recording]) -> bool:
    done = [each for each in recordings if each.awaits_stop]
    at_work = any(is_running(each.pid) for each in recordings if not each.awaits_stop)
    return len(done) >= done[0].local_ranks and not at_work
