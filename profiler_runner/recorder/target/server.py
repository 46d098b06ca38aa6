"""Takes the calls of the run's sidecars, and of nobody else."""

import hmac
import json
import re
import socket
import threading
import time
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

from ..codec import decode, encode
from .messages import MOST_MESSAGE_BYTES, Answer, Heartbeat, Order, Process, Result

_PATH = re.compile(r"/(?P<pod>[a-z0-9.-]+)(/(?P<folder>\d{1,4})/(?P<pid>\d{1,10}))?")
_CHUNK = 1 << 20
_OPERATOR = re.compile(rb'"cat": ?"(cpu_op|kernel)"')


@dataclass
class Pod:
    name: str
    containers: dict[str, str]
    most_bytes: int
    heartbeat: Heartbeat | None = None
    heard_at: float = 0
    received_bytes: int = 0
    traces: list[Path] = field(default_factory=list)
    """Those in which something ran."""
    with_helpers: bool = False

    @property
    def processes(self) -> list[Process]:
        """Those to trace."""
        return [each for each in self._in_containers() if self.with_helpers or not each.is_helper]

    @property
    def has_helpers(self) -> bool:
        return any(each.is_helper for each in self._in_containers())

    def _in_containers(self) -> list[Process]:
        return [each for each in self.heartbeat.processes if each.folder in self.containers] if self.heartbeat else []

    @property
    def results(self) -> list[Result]:
        return self.heartbeat.results if self.heartbeat else []

    @property
    def room_bytes(self) -> int:
        return min(self.most_bytes, self.heartbeat.room_bytes) if self.heartbeat else 0


class Server(ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 512

    def __init__(self, roster_file: Path, traces: Path) -> None:
        roster = json.loads(roster_file.read_bytes())
        self.pods = {each["name"]: Pod(each["name"], each["containers"], each["mostBytes"]) for each in roster["pods"]}
        self.notes: list[str] = roster["notes"]
        self.token: str = roster["token"]
        self.port: int = roster["port"]
        self.traces = traces
        self.write_error: OSError | None = None
        self._order: tuple[Order, float] | None = None
        self.address_family = socket.AF_INET6 if ":" in roster["address"] else socket.AF_INET
        super().__init__((roster["address"], self.port), _Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def give(self, order: Order) -> None:
        for pod in self.pods.values():
            pod.received_bytes = 0
            while pod.traces:
                pod.traces.pop().unlink(missing_ok=True)
        self._order = order, time.monotonic() + order.starts_in

    def order_for(self, pod: Pod) -> Order | None:
        if not self._order:
            return None
        order, start = self._order
        return replace(
            order,
            folders=list(pod.containers),
            starts_in=start - time.monotonic(),
            most_bytes=pod.most_bytes,
            with_helpers=pod.with_helpers,
        )


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def do_POST(self) -> None:
        if not (call := self._admit()):
            return None
        pod, _, length = call
        if length > MOST_MESSAGE_BYTES:
            return self._answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        try:
            pod.heartbeat, pod.heard_at = decode(Heartbeat, self.rfile.read(length)), time.monotonic()
        except ValueError:
            return self._answer(HTTPStatus.BAD_REQUEST)
        return self._answer(HTTPStatus.OK, encode(Answer(self.server.order_for(pod))).encode())

    def do_PUT(self) -> None:
        if not (call := self._admit()):
            return None
        pod, path, length = call
        if path["folder"] not in pod.containers or not self.server.order_for(pod):
            return self._answer(HTTPStatus.NOT_FOUND)
        if pod.received_bytes + length > pod.most_bytes:
            return self._answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        pod.received_bytes += length
        partial = self.server.traces / f"{threading.get_native_id()}.part"
        try:
            if self._receive(pod, length, partial):
                name = f"{pod.name[:160]}_{pod.containers[path['folder']]}_pid{path['pid']}"
                pod.traces.append(partial.replace(self.server.traces / f"{name}.pt.trace.json"))
        except (ConnectionError, TimeoutError):
            return None
        except OSError as error:
            self.server.write_error = error
        finally:
            partial.unlink(missing_ok=True)
        return self._answer(HTTPStatus.OK)

    def _receive(self, pod: Pod, length: int, path: Path) -> bool:
        """Whether anything ran in it. A launcher has torch too, and does nothing with it."""
        has_operators = False
        with path.open("wb") as file:
            while length:
                if not (chunk := self.rfile.read(min(length, _CHUNK))):
                    raise ConnectionError
                length -= file.write(chunk)
                has_operators, pod.heard_at = has_operators or bool(_OPERATOR.search(chunk)), time.monotonic()
        return has_operators

    def _admit(self) -> tuple[Pod, re.Match[str], int] | None:
        given, length = self.headers.get("Authorization", ""), self.headers.get("Content-Length", "")
        if not hmac.compare_digest(given.encode(), f"Bearer {self.server.token}".encode()):
            self._answer(HTTPStatus.FORBIDDEN)
        elif not (path := _PATH.fullmatch(self.path)) or path["pod"] not in self.server.pods:
            self._answer(HTTPStatus.NOT_FOUND)
        elif not length.isdecimal():
            self._answer(HTTPStatus.LENGTH_REQUIRED)
        else:
            return self.server.pods[path["pod"]], path, int(length)
        return None

    def _answer(self, status: HTTPStatus, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """There are five calls a second from each pod."""
