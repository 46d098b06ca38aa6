"""Answers the pod's torch processes, and keeps their traces within bounds whatever becomes of the collector."""

import contextlib
import os
import re
import select
import shutil
import threading
import time
from pathlib import Path

from ..recorder.target.messages import MOST_PROCESSES, Order, Process
from .capture import FILE_PREFIX, Capture
from .kineto import Client, Listener

MOST_BYTES = 1 << 30
_RESTING_SECONDS, _TRACING_SECONDS = 0.25, 0.02
# By default the kubelet evicts pods when less of the disk is free.
_EVICTION_SHARES = (0.15, 0.10, 0)
# While torch writes a trace, it holds about nine times as much in memory.
_MEMORY_SHARE = 1 / 32


class Tracer:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._listeners: dict[Path, Listener] = {}
        self._captures: list[Capture] = []
        self._most_bytes = 0
        self._lock = threading.Lock()

    def serve_for_ever(self) -> None:
        tidied_at = 0.0
        while True:
            sockets = {listener.socket: listener for listener in self._listeners.values()}
            ready, _, _ = select.select(sockets, [], [], _TRACING_SECONDS if self._captures else _RESTING_SECONDS)
            with self._lock:
                for each in ready:
                    sockets[each].answer(self._config_for)
                self._follow_captures()
                if time.monotonic() >= tidied_at + _RESTING_SECONDS:
                    self._tidy()
                    tidied_at = time.monotonic()

    def processes(self) -> list[Process]:
        with self._lock:
            now = time.monotonic()
            return [
                Process(
                    each.folder.name,
                    each.pid,
                    now - each.first_seen,
                    each.poll_seconds,
                    each.is_profiling,
                    each.is_helper,
                )
                for each in self._clients()
            ]

    def room_bytes(self) -> int:
        disk = shutil.disk_usage(self._root)
        spare = next(room for share in _EVICTION_SHARES if (room := disk.free - share * disk.total) >= 0)
        return min(MOST_BYTES, int(spare / 2), int(_available_memory() * _MEMORY_SHARE))

    def start(self, order: Order) -> list[Capture]:
        """Each is removed once it has an outcome and is no longer wanted."""
        with self._lock:
            self._most_bytes = min(order.most_bytes, self.room_bytes())
            chosen = (each for each in self._clients() if each.folder.name in order.folders)
            # torch crashes when a process exits while it is traced, and a DataLoader would then end the job.
            captures = [Capture(each, order) for each in chosen if order.with_helpers or not each.is_helper]
            self._captures += captures
            return captures

    def _clients(self) -> list[Client]:
        return [each for listener in self._listeners.values() for each in listener.clients.values()][:MOST_PROCESSES]

    def _config_for(self, client: Client) -> str:
        return next(filter(None, (each.config() for each in self._captures if each.client is client)), "")

    def _follow_captures(self) -> None:
        for capture in self._captures:
            capture.follow()
        wanted = [each for each in self._captures if each.is_wanted]
        if sum(each.bytes for each in wanted) > self._most_bytes:
            for capture in wanted:
                capture.is_too_large = True
        for capture in [each for each in self._captures if each.outcome and not each.is_wanted]:
            capture.remove()
            self._captures.remove(capture)

    def _tidy(self) -> None:
        """The kubelet makes a container's folder as it starts that container."""
        for folder in self._root.iterdir():
            with contextlib.suppress(OSError):
                if folder not in self._listeners:
                    self._listeners[folder] = Listener(folder)
                self._listeners[folder].check_on_clients()
                self._remove_leftovers(folder)

    def _remove_leftovers(self, folder: Path) -> None:
        """Such as those of a sidecar that crashed."""
        known = {path for capture in self._captures for path in capture.paths}
        for name in os.listdir(folder):  # noqa: PTH208 - names alone, four times a second
            if name.startswith(FILE_PREFIX) and folder / name not in known:
                (folder / name).unlink()


def _available_memory() -> int:
    """Of the node. What a container has left of its limit cannot be seen from here."""
    available = re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text())
    assert available
    return int(available[1]) << 10
