"""The daemon's side of Kineto's on-demand protocol, for one container (libkineto's IpcFabricConfigClient.cpp)."""

import contextlib
import fcntl
import socket
import struct
import termios
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..recorder.target.messages import MOST_PROCESSES

_HEADER = struct.Struct("Q32s")
# What it could take, a count and a Slurm job. That many process IDs follow: its own, and its ancestors'.
_REQUEST = struct.Struct("iiq")
_TAKES_ACTIVITIES = 2
_DEFAULT_POLL_SECONDS = 5.0
# A server may run a check or two in a child before it starts its workers.
_MANY_CHILDREN = 3


class Outbox:
    """Our answers to one process.

    Kineto reads one answer each time it asks. After one that came late it would read all others late too, and drop
    every order. So it gets no new answer until it has caught up. Only a socket of its own can tell when that is.
    """

    def __init__(self, address: str) -> None:
        self._address = address
        self._was_behind = False
        name = Path(address).with_name("answers")  # Kineto refuses a sender whose name is elsewhere.
        self._socket = _bound_socket(name)
        name.unlink()

    def look(self) -> None:
        """Between two requests, since it takes the old answer as soon as it has asked."""
        self._was_behind = self._has_unread()

    def is_clear(self) -> bool:
        return not (self._was_behind or self._has_unread())

    def send(self, message: bytes) -> None:
        self._socket.sendto(message, self._address)

    def close(self) -> None:
        with self._socket, contextlib.suppress(OSError):
            try:
                self._socket.connect(self._address)
            except ConnectionRefusedError:  # Kineto leaves its socket's file behind.
                Path(self._address).unlink()

    def _has_unread(self) -> bool:
        return any(fcntl.ioctl(self._socket, termios.TIOCOUTQ, bytes(4)))


@dataclass
class Client:
    """A process with torch in it."""

    folder: Path
    outbox: Outbox
    pid: int
    first_seen: float
    last_seen: float
    poll_seconds: float = _DEFAULT_POLL_SECONDS
    is_profiling: bool = False
    parent: "Client | None" = None
    ended_children: int = 0

    @property
    def is_helper(self) -> bool:
        return self.parent is not None and self.parent.ended_children >= _MANY_CHILDREN

    @property
    def is_silent(self) -> bool:
        return time.monotonic() > self.last_seen + self.poll_seconds + 4


class Listener:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.clients: dict[str, Client] = {}
        self.socket = _bound_socket(folder / "dynolog")

    def answer(self, config_for: Callable[[Client], str]) -> None:
        """Kineto waits for 50 ms, on a thread of its own. A message that is not its own is dropped."""
        with contextlib.suppress(OSError, struct.error):
            message, address = self.socket.recvfrom(4096)
            kind = _HEADER.unpack_from(message)[1].partition(b"\0")[0]
            if not isinstance(address, str) or Path(address).parent != self._folder:
                return
            if kind == b"ctxt":  # The number of processes on that GPU.
                self.socket.sendto(_message(kind, struct.pack("i", 1)), address)
            elif kind == b"req" and (address in self.clients or len(self.clients) < MOST_PROCESSES):
                takes, count, _ = _REQUEST.unpack_from(message, _HEADER.size)
                pids = struct.unpack_from(f"{max(1, count)}i", message, _HEADER.size + _REQUEST.size)
                client = self._note(address, pids, not takes & _TAKES_ACTIVITIES)
                if client.outbox.is_clear():
                    client.outbox.send(_message(kind, config_for(client).encode()))

    def check_on_clients(self) -> None:
        for address, client in list(self.clients.items()):
            client.outbox.look()
            if client.is_silent:
                del self.clients[address]
                client.outbox.close()
                if client.parent:
                    client.parent.ended_children += 1

    def _note(self, address: str, pids: tuple[int, ...], is_profiling: bool) -> Client:
        now = time.monotonic()
        if client := self.clients.get(address):
            client.poll_seconds = min(client.poll_seconds, max(1, round(now - client.last_seen)))
        else:
            known = {each.pid: each for each in self.clients.values()}
            parent = next((known[pid] for pid in pids[1:] if pid in known), None)
            client = self.clients[address] = Client(self._folder, Outbox(address), pids[0], now, now, parent=parent)
        client.last_seen, client.is_profiling = now, is_profiling
        return client


def _bound_socket(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    bound = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    bound.setblocking(False)
    bound.bind(str(path))
    return bound


def _message(kind: bytes, body: bytes) -> bytes:
    return _HEADER.pack(len(body), kind) + body
