"""The daemon's side of Kineto's on-demand protocol, for one container (libkineto's IpcFabricConfigClient.cpp)."""

import contextlib
import socket
import struct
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


@dataclass
class Client:
    """A process with torch in it."""

    folder: Path
    address: str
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
        path = folder / "dynolog"
        path.unlink(missing_ok=True)
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.setblocking(False)
        self.socket.bind(str(path))

    def answer(self, config_for: Callable[[Client], str]) -> None:
        """Kineto waits for 50 ms, on a thread of its own. A message that is not its own is dropped."""
        with contextlib.suppress(OSError, struct.error):
            message, address = self.socket.recvfrom(4096)
            kind = _HEADER.unpack_from(message)[1].partition(b"\0")[0]
            if not isinstance(address, str) or Path(address).parent != self._folder:
                return
            if kind == b"ctxt":  # The number of processes on that GPU.
                body = struct.pack("i", 1)
            elif kind == b"req" and (address in self.clients or len(self.clients) < MOST_PROCESSES):
                takes, count, _ = _REQUEST.unpack_from(message, _HEADER.size)
                pids = struct.unpack_from(f"{max(1, count)}i", message, _HEADER.size + _REQUEST.size)
                body = config_for(self._note(address, pids, not takes & _TAKES_ACTIVITIES)).encode()
            else:
                return
            self.socket.sendto(_HEADER.pack(len(body), kind) + body, address)

    def forget_silent_clients(self) -> None:
        for client in [each for each in self.clients.values() if each.is_silent]:
            del self.clients[client.address]
            if client.parent:
                client.parent.ended_children += 1
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
                try:
                    probe.connect(client.address)
                except ConnectionRefusedError:  # Kineto leaves its socket's file behind.
                    Path(client.address).unlink()

    def _note(self, address: str, pids: tuple[int, ...], is_profiling: bool) -> Client:
        now = time.monotonic()
        if client := self.clients.get(address):
            client.poll_seconds = min(client.poll_seconds, max(1, round(now - client.last_seen)))
        else:
            known = {each.pid: each for each in self.clients.values()}
            parent = next((known[pid] for pid in pids[1:] if pid in known), None)
            client = self.clients[address] = Client(self._folder, address, pids[0], now, now, parent=parent)
        client.last_seen, client.is_profiling = now, is_profiling
        return client
