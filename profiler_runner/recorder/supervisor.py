"""Runs the workload in child processes, so that a crash or a hang still leaves a log and an explanation."""

import os
import signal
import subprocess
import threading
import time
import traceback
from collections.abc import Callable

from . import processes
from .contract import Exit, Failure, Model, Plan, Reason, Script, Target
from .gpus import open_gpus
from .hardware import Sampler
from .kind import Kind
from .log import Log
from .model.kind import ModelKind
from .scratch import Scratch, save
from .script.kind import ScriptKind
from .target.kind import TargetKind

KILLED = "The workload was killed. The usual cause is a lack of memory: give it more, or use a smaller batch."
_KINDS: dict[type, Callable[[Scratch, Plan, Log], Kind]] = {Model: ModelKind, Script: ScriptKind, Target: TargetKind}
_INTERRUPTS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_LOG_SECONDS = 3
_STACKS_SECONDS = 0.5


class Interrupted(BaseException):
    pass


class Supervisor:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._plan, self._log = scratch, scratch.read_plan(), Log(scratch.log)
        self._kind = _KINDS[type(self._plan.workload)](scratch, self._plan, self._log)
        self._deadline = time.monotonic() + self._plan.timeout_seconds

    def run(self) -> Exit:
        processes.adopt_orphans()
        self._log.start()
        exit = self._record()
        try:
            if not exit.was_stopped:  # Files that a stopped script replaced must be put back whole.
                _accept_interrupts()
            self._kind.wrap_up(exit, self._deadline - _LOG_SECONDS)
        except Interrupted:
            exit.interrupted = True
        _ignore_interrupts()
        processes.kill_descendants()
        self._log.close(_LOG_SECONDS)
        if self._log.error:
            message = f"The workload's output could not be kept: {self._log.error}. Make room on the node's disk."
            exit.failure = Failure(Reason.PUBLISH_FAILED, message)
        if not exit.failure and not exit.interrupted:
            exit.shortfall = self._describe_crash(exit.code) if exit.code else self._kind.shortfall()
        return exit

    def _record(self) -> Exit:
        # A GPU's samples cannot tell two models that take turns on it apart.
        gpus = open_gpus() if self._plan.gpus and not self._plan.takes_turns else []
        sampler, started_at = Sampler(gpus), time.time()
        sampler.start()
        try:
            _accept_interrupts()
            exit = self._start_and_wait()
            _ignore_interrupts()
        except Interrupted:
            exit = Exit(-signal.SIGTERM, was_stopped=True, interrupted=True)
        except Exception as error:
            self._log.say(traceback.format_exc())
            message = f"The recorder failed, through a fault of ours and not of the workload: {error!r}."
            exit = Exit(1, was_stopped=True, failure=Failure(Reason.WORKLOAD_FAILED, message))
        exit.started_at, exit.ended_at = started_at, time.time()
        # Nothing here may keep the workload alive, or its files from being put back; not even a full disk.
        try:
            exit.notes += self._kind.stop_watching()
            samples = sampler.finish()
            if self._kind.runs_here:
                save(self._scratch.hardware, samples)
        except Exception as error:
            exit.notes.append(f"The samples of stacks and hardware could not be saved: {error!r}.")
        processes.kill_descendants()
        return exit

    def _start_and_wait(self) -> Exit:
        launch = self._kind.launch()
        try:
            child = subprocess.Popen(
                launch.command,
                env=launch.environment,
                cwd=launch.folder,
                stdin=subprocess.DEVNULL,
                stdout=self._log.inlet,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            cause = f"The workload could not be started: {error.filename}: {error.strerror}."
            return Exit(1, failure=Failure(Reason.WORKLOAD_FAILED, f"{cause} Correct command or workingDir."))
        # Popen.wait with a timeout would wake up all the time.
        waiter = threading.Thread(target=child.wait, daemon=True)
        waiter.start()
        while True:
            waiter.join(self._kind.poll_seconds or self._deadline - time.monotonic())
            if child.returncode is not None:
                return Exit(child.returncode)
            if exit := self._timeout() or self._kind.poll():
                if exit.failure:  # The log then shows where the workload was.
                    processes.send(processes.descendants(os.getpid()), processes.SHOW_STACKS)
                    time.sleep(_STACKS_SECONDS)
                exit.was_stopped = True
                return exit

    def _timeout(self) -> Exit | None:
        if time.monotonic() < self._deadline:
            return None
        cause = f"The workload was still running after {self._plan.timeout_seconds} s; its log shows where."
        return Exit(1, failure=Failure(Reason.TIMED_OUT, f"{cause} {self._kind.timeout_remedy}"))

    def _describe_crash(self, code: int) -> str:
        if code == -signal.SIGKILL:
            return KILLED
        if code < 0:
            return f"The workload crashed ({signal.strsignal(-code)}). Its log shows where."
        return f"The workload exited with status {code}. {self._log.describe_end()}"


def _interrupt(*_: object) -> None:
    _ignore_interrupts()
    raise Interrupted


def _accept_interrupts() -> None:
    for number in _INTERRUPTS:
        signal.signal(number, _interrupt)


def _ignore_interrupts() -> None:
    for number in _INTERRUPTS:
        signal.signal(number, signal.SIG_IGN)
