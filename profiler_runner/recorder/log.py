"""Copies the workload's output to our own and to the log."""

import contextlib
import os
import re
import sys
import threading
from pathlib import Path

_MOST_BYTES = 64 << 20
_KINETO_CHATTER = re.compile(rb"^(STAGE|USDT):\d{4}-.*\n", re.MULTILINE)


class Log(threading.Thread):
    """A log that grows too long keeps its start and its latest part."""

    def __init__(self, path: Path) -> None:
        super().__init__(daemon=True)
        self._path = path
        self._source, self.inlet = os.pipe()
        self.error: str | None = None

    def say(self, line: str) -> None:
        os.write(self.inlet, f"{line}\n".encode(errors="replace"))

    def close(self, patience: float) -> None:
        os.close(self.inlet)
        self.join(patience)

    def run(self) -> None:
        with self._path.open("wb", buffering=0) as file:
            while chunk := os.read(self._source, 1 << 16):
                chunk = _KINETO_CHATTER.sub(b"", chunk)
                try:
                    if file.tell() > _MOST_BYTES:
                        file.truncate(file.seek(_MOST_BYTES // 2))
                        file.write(b"\n[output left out]\n")
                    file.write(chunk)
                except OSError as error:
                    self.error = str(error)
                with contextlib.suppress(BrokenPipeError):
                    sys.stdout.buffer.write(chunk)
                    sys.stdout.buffer.flush()
