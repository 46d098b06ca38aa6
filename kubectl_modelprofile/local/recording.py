"""A pod's first two stages, as processes on this machine."""

import contextlib
import importlib.util
import io
import os
import select
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from modelprofile.api.report import Report
from modelprofile.api.run import RECORDER_PROGRAM, Request
from modelprofile.api.spec import Spec
from modelprofile.report.folder import local_run_name
from modelprofile.storage import Location
from profiler_runner.assembly import start_report
from profiler_runner.judging import record_judgement
from profiler_runner.node_output import NodeOutput
from profiler_runner.prepare import prepare
from profiler_runner.recorder.scratch import Scratch
from profiler_runner.watch.summary import watch_processes

from ..errors import CommandError
from .progress import Progress

_POLL_SECONDS = 0.2


@dataclass
class LocalProfile:
    name: str
    spec: Spec
    base: Path
    """Where its relative paths start."""


class Recorder:
    """One recording. Its scratch folder lasts as long as `stack`."""

    def __init__(self, request: Request, stack: contextlib.ExitStack) -> None:
        self.request, self._stack = request, stack
        self._process: subprocess.Popen[bytes] | None = None
        self._was_stopped = False

    def start(self) -> None:
        command = [sys.executable, str(self.request.scratch / RECORDER_PROGRAM)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, cwd=self.request.base)
        assert self._process.stdout
        # Two that take turns would fight over the one line.
        self._progress = Progress(self._process.stdout, bool(self.request.script), not self.request.takes_turns)
        self._progress.start()
        self._stack.callback(self.stop)

    def wait(self) -> None:
        """Ctrl-C ends the recording, and keeps what it has."""
        assert self._process
        try:
            self._process.wait()
        except KeyboardInterrupt:
            self.stop()
        self._progress.join()

    def stop(self) -> None:
        if not self._process or self.has_ended:
            return
        self._was_stopped = True
        self._process.terminate()
        # It is putting files back from scratch, which must outlast it whatever is pressed.
        while self._process.returncode is None:
            with contextlib.suppress(KeyboardInterrupt):
                self._process.wait()
        self._progress.join()

    @property
    def has_ended(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    @property
    def was_interrupted(self) -> bool:
        exit = self.output().exit
        return exit.interrupted if exit else self._was_stopped

    def output(self) -> NodeOutput:
        return NodeOutput(self.request.scratch, 0)

    def report(self) -> Report:
        """With the timings and the budget's verdict, and without analysing the traces."""
        nodes = [self.output()]
        return start_report(nodes, watch_processes(nodes), self.request)


class PausingRecorder(Recorder):
    """Of a model that waits to be given each turn."""

    def __init__(self, request: Request, stack: contextlib.ExitStack) -> None:
        super().__init__(request, stack)
        self.medians: list[float] = []
        """Of the timed turns."""
        scratch = Scratch(request.scratch)
        self._begins, self._ended = map(self._open_pipe, (scratch.turn_begins, scratch.turn_ended))

    def _open_pipe(self, path: Path) -> io.FileIO:
        os.mkfifo(path)
        # For reading and writing, so that opening does not wait for a process that may never come.
        return self._stack.enter_context(io.FileIO(path, "r+"))

    def await_pause(self) -> bool:
        """False when it has failed instead."""
        while not select.select([self._ended], [], [], _POLL_SECONDS)[0]:
            if self.has_ended:
                return False
        self.medians += map(float, self._ended.readline().split())
        return True

    def take_turn(self, word: str = "") -> bool:
        self._begins.write(f"{word}\n".encode())
        return self.await_pause()

    def wait(self) -> None:
        self._begins.close()
        super().wait()

    def report(self) -> Report:
        report = super().report()
        if not self.has_ended:  # It has left no exit, which would count as a crash.
            report.failure = None
            record_judgement(report, self.request, self.output())
        return report


def prepare_recorder(profile: LocalProfile, output: Location, stack: contextlib.ExitStack, **more: object) -> Recorder:
    """`more` are further fields of the request."""
    if profile.spec.target:
        raise CommandError("a target is a pod on a cluster; give the manifest to submit")
    if not profile.spec.script and not importlib.util.find_spec("torch"):
        raise CommandError("run needs torch: install it beside modelprofile, as the extra [runner] does")
    scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="modelprofile-"))
    here = {"scratch": scratch, "output": output.text, "base": profile.base, "is_local": True, "nodes": 1}
    request = Request.for_spec(profile.spec, profile=profile.name, run=local_run_name(profile.name), **here, **more)
    prepare(request)
    return (PausingRecorder if request.takes_turns else Recorder)(request, stack)
