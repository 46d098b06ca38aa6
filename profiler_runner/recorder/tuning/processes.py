"""The search's hold on the processes of its trials."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from typing import TypeVar

from ..codec import decode, encode
from ..contract import Failure, Plan
from ..launch import own_launch
from ..log import Log
from .messages import Answer, Request, Started

Expected = TypeVar("Expected")


class TrialFailed(Exception):
    def __init__(self, process: "TrialProcess", message: str, *, is_late: bool = False) -> None:
        super().__init__(message)
        self.process, self.is_late = process, is_late


class Starter:
    """Saves each trial the seconds that importing `libraries` takes."""

    def __init__(self, plan: Plan, log: Log, libraries: list[str]) -> None:
        self.libraries = libraries
        self._control, theirs = socket.socketpair()
        launch = own_launch(plan, "trials")
        with theirs:
            self._process = subprocess.Popen(
                launch.command,
                env={"ORT_DISABLE_TELEMETRY": "1"} | launch.environment,
                stdin=theirs.fileno(),
                stdout=log.inlet,
                stderr=log.inlet,
                start_new_session=True,
            )

    def start(self) -> "TrialProcess":
        ours, theirs = socket.socketpair()
        with theirs, contextlib.suppress(OSError):  # The trial's first answer then says that it has gone.
            socket.send_fds(self._control, [f"{' '.join(self.libraries)} ".encode()], [theirs.fileno()])
        return TrialProcess(ours)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._control.close()


class TrialProcess:
    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._channel = connection, connection.makefile("rw")
        self._group: int | None = None

    def ask(self, request: Request, expected: type[Expected], deadline: float) -> Expected:
        self._group = self._group or self._receive(Started, deadline).process_group
        with contextlib.suppress(OSError):  # It has gone, and may have left word why.
            print(encode(request), file=self._channel, flush=True)
        return self._receive(expected, deadline)

    def _receive(self, expected: type[Expected], deadline: float) -> Expected:
        try:
            self._socket.settimeout(max(0.001, deadline - time.monotonic()))
            line = self._channel.readline()
        except TimeoutError:
            raise TrialFailed(self, "Did not finish in time.", is_late=True) from None
        except OSError:
            line = ""
        if not line:
            raise TrialFailed(self, "Was killed, usually for lack of memory.")
        answer = decode(Answer, line)
        if isinstance(answer, Failure):
            raise TrialFailed(self, answer.message)
        assert isinstance(answer, expected)
        return answer

    def close(self) -> None:
        if self._group:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._group, signal.SIGKILL)
        with contextlib.suppress(OSError):
            self._channel.close()
        self._socket.close()
