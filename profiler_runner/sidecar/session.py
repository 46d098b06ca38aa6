"""One run's conversation with its collector. The sidecar always makes the call."""

import os
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from io import FileIO

from ..recorder.codec import encode
from ..recorder.target.messages import MOST_MESSAGE_BYTES, MOST_TRIES, Heartbeat, Order, Outcome, Result
from .capture import Capture
from .invitation import Invitation, read_order
from .tracer import Tracer

_TIMEOUT_SECONDS = 3
_UPLOAD_TIMEOUT_SECONDS = 30
_PATIENCE_SECONDS = 5
# A few samples and the trace itself.
_MOST_ORDERS = 4 * MOST_TRIES


class Session:
    def __init__(self, invitation: Invitation, tracer: Tracer) -> None:
        self.invitation, self._tracer = invitation, tracer
        self._heard_at: float | None = None
        self._order: Order | None = None
        self._captures: list[Capture] = []
        self._finished, self._results = 0, list[Result]()
        self._trouble = ""
        self._is_over = False

    def renew(self, invitation: Invitation) -> bool:
        """Whether it is for this conversation; the operator repeats its invitations."""
        if self._is_over or invitation.token != self.invitation.token:
            return False
        self.invitation = invitation
        return True

    def advance(self) -> None:
        if self._heard_at is None and time.time() > self.invitation.expires:
            self.end()
        if self._is_over:
            return
        try:
            self._exchange()
        except (OSError, HTTPException, ValueError) as error:
            self._trouble = repr(error)
            if self._heard_at and time.monotonic() > self._heard_at + _PATIENCE_SECONDS:
                self.end()

    def end(self) -> None:
        if not self._is_over and self._trouble and (self._order or not self._heard_at):
            print(f"Gave up on {self.invitation.address} port {self.invitation.port}: {self._trouble}", flush=True)
        self._is_over = True
        self._release()

    def _exchange(self) -> None:
        if self._order and all(each.outcome for each in self._captures):
            self._finish(self._order)
        heartbeat = Heartbeat(self._tracer.processes(), self._tracer.room_bytes(), self._finished, self._results)
        order = read_order(self._call("POST", "", encode(heartbeat).encode()))
        self._heard_at = time.monotonic()
        if order and not self._order and self._finished < order.number <= _MOST_ORDERS:
            print(f"Tracing for {order.seconds:g} s", flush=True)
            self._order, self._captures = order, self._tracer.start(order)

    def _finish(self, order: Order) -> None:
        for capture in self._captures:
            if capture.is_too_large:
                capture.outcome = Outcome.TOO_LARGE
            if order.sends_traces and capture.is_wanted and capture.outcome is Outcome.TRACED and capture.file:
                capture.file.seek(0)
                self._call("PUT", f"/{capture.client.folder.name}/{capture.client.pid}", capture.file)
                self._heard_at, capture.is_wanted = time.monotonic(), False
        self._finished, self._results = order.number, [each.result() for each in self._captures]
        self._release()

    def _release(self) -> None:
        for capture in self._captures:
            capture.is_wanted = False
        self._order, self._captures = None, []

    def _call(self, method: str, path: str, body: bytes | FileIO) -> bytes:
        to = self.invitation
        length = len(body) if isinstance(body, bytes) else os.fstat(body.fileno()).st_size
        timeout = _TIMEOUT_SECONDS if isinstance(body, bytes) else _UPLOAD_TIMEOUT_SECONDS
        with closing(HTTPConnection(to.address, to.port, timeout, blocksize=1 << 18)) as connection:
            headers = {"Authorization": f"Bearer {to.token}", "Content-Length": str(length)}
            connection.request(method, f"/{to.pod}{path}", body, headers)
            response = connection.getresponse()
            if response.status != 200:
                raise HTTPException(f"it answered {response.status}")
            return response.read(MOST_MESSAGE_BYTES)
