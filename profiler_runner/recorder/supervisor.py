"""Runs the workload in child processes, so that a crash or a hang still leaves a log and an explanation."""

import contextlib
import os
import signal
import subprocess
import threading
import time

from .hardware import Sampler, open_gpus
from .launch import plan_launch
from .log import Log
from .roster import running_pythons
from .scratch import Ending, Scratch, save

_GRACE_SECONDS = 3
_CLEAN_UP_SECONDS = 20
# A rank that is done waits this long for one that may never be, such as a pipeline stage that needs it.
_PATIENCE_WITH_RANKS = 120
_POLL_SECONDS = 0.2


class Interrupted(BaseException):
    pass


class Supervisor:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._plan = scratch, scratch.read_plan()
        self._ending, self._log = Ending(exit_code=1), Log(scratch.log)
        self._child: subprocess.Popen[bytes] | None = None
        self._deadline = time.monotonic() + self._plan.timeout_seconds

    def run(self) -> Ending:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._interrupt)
        self._log.start()
        try:
            self._record()
            self._tune()
        except Interrupted:
            self._ending.interrupted, self._ending.exit_code = True, -signal.SIGTERM
        self._signal_all(signal.SIGKILL)
        self._log.close(_GRACE_SECONDS)
        self._ending.log_error = self._log.error
        return self._ending

    def _interrupt(self, *_: object) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        raise Interrupted

    def _record(self) -> None:
        launch, sampler = plan_launch(self._plan), Sampler(open_gpus() if self._plan.gpus else [])
        self._scratch.pythons.mkdir(exist_ok=True)
        try:
            self._child = child = subprocess.Popen(
                launch.command,
                env=launch.environment,
                cwd=launch.folder,
                stdin=subprocess.DEVNULL,
                stdout=self._log.inlet,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            self._ending.error = f"{error.filename}: {error.strerror}"
            return
        sampler.start()
        stops_early, first_done = self._plan.script and not self._plan.script["runToEnd"], None
        # Popen.wait with a timeout polls, and each wake-up takes a core from the workload for a moment.
        waiter = threading.Thread(target=child.wait, daemon=True)
        waiter.start()
        while _outlasts(waiter, _POLL_SECONDS if stops_early else self._deadline - time.monotonic()):
            if time.monotonic() > self._deadline:
                self._ending.timed_out = True
                self._signal_all(signal.SIGTERM)
                waiter.join(_GRACE_SECONDS)
                break
            if stops_early and (done := self._ranks_done()) is not None:
                first_done = first_done or time.monotonic()
                if done or time.monotonic() > first_done + _PATIENCE_WITH_RANKS:
                    self._stop_script(child)
                    break
        self._signal_all(signal.SIGKILL)
        exit_code = child.wait()
        self._ending.exit_code = 0 if self._ending.stopped else exit_code
        save(self._scratch.hardware, sampler.finish())

    def _ranks_done(self) -> bool | None:
        """None while no rank is done; then whether all are."""
        recordings = self._scratch.read_recordings()
        done = [recording for recording in recordings if recording.complete]
        at_work = any(not (recording.complete or recording.exited or recording.failure) for recording in recordings)
        return len(done) >= done[0].local_ranks and not at_work if done else None

    def _stop_script(self, child: "subprocess.Popen[bytes]") -> None:
        """Each rank raises SystemExit, so that its clean-up runs."""
        self._log.say("Traced; stopping the script")
        self._ending.stopped = True
        if child.pid not in running_pythons(self._scratch):
            child.terminate()  # A shell would take the exit for success, and go on to its next command.
        self._scratch.stop.touch()
        deadline = time.monotonic() + _CLEAN_UP_SECONDS
        while time.monotonic() < deadline and (child.returncode is None or running_pythons(self._scratch)):
            time.sleep(_POLL_SECONDS / 10)

    def _tune(self) -> None:
        recordings = self._scratch.read_recordings()
        if self._plan.tuning["enabled"] and self._ending.exit_code == 0 and recordings:
            from .tuning.search import Search

            deadline = min(time.monotonic() + self._plan.tuning["timeLimitSeconds"], self._deadline - _GRACE_SECONDS)
            Search(self._scratch, self._plan, recordings[0], self._log, deadline).run()

    def _signal_all(self, number: int) -> None:
        """torchrun gives each rank a session of its own, so the process group is not all."""
        if self._child:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, number)
            for pid in running_pythons(self._scratch):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)


def _outlasts(thread: threading.Thread, seconds: float) -> bool:
    thread.join(seconds)
    return thread.is_alive()
