"""Copies the workload's output to our own and to the log."""

import contextlib
import os
import re
import sys
import threading
from pathlib import Path

PROGRESS = "[modelprofile] "
"""Starts a line that `modelprofile run` shows until the next one."""
NOTICE = "modelprofile: "
"""Starts one that stays."""
_MOST_BYTES = 64 << 20
_KINETO_CHATTER = re.compile(rb"^((STAGE|USDT):\d{4}-|.*\[W.*Memory block of unknown size).*(\n|\Z)", re.MULTILINE)


class Log(threading.Thread):
    """A log that grows too long keeps its start and its latest part."""

    def __init__(self, path: Path) -> None:
        super().__init__(daemon=True)
        self._path = path
        self._source, self.inlet = os.pipe()
        self.error: str | None = None
        self._end = b""

    def say(self, line: str) -> None:
        os.write(self.inlet, f"{line}\n".encode(errors="replace"))

    def describe_end(self) -> str:
        """Call once it is closed."""
        last_line = self._end.rstrip().rpartition(b"\n")[2].decode(errors="replace").strip()
        return f"Its log ends: {last_line[-300:]}" if last_line else "Its log is empty."

    def close(self, patience: float) -> None:
        os.close(self.inlet)
        self.join(patience)

    def run(self) -> None:
        with self._path.open("wb", buffering=0) as file:
            while chunk := os.read(self._source, 1 << 16):
                if _KINETO_CHATTER.match(chunk.rpartition(b"\n")[2]):  # It writes the end of a line apart.
                    chunk += os.read(self._source, 1 << 16)
                chunk = _KINETO_CHATTER.sub(b"", chunk)
                self._end = (self._end + chunk)[-4096:]
                try:
                    if file.tell() > _MOST_BYTES:
                        file.truncate(file.seek(_MOST_BYTES // 2))
                        file.write(b"\n[output left out]\n")
                    file.write(chunk)
                except OSError as error:
                    self.error = str(error)
                with contextlib.suppress(OSError):
                    sys.stdout.buffer.write(chunk)
                    sys.stdout.buffer.flush()
