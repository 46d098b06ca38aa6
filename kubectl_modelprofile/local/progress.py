"""Shows a recorder's output: its progress as one live line, and what the user's script prints. The log has all."""

import contextlib
import os
import re
import select
import shutil
import sys
import threading
import time
from typing import IO

from modelprofile.report.text import printable
from profiler_runner.recorder.log import NOTICE, PROGRESS

_TORCH_LINE = re.compile(
    rb"(\[rank\d+\]: ?)?(\[[IWV]\d{3,4} \d\d:\d\d:\d\d|[IWV]\d{4} [\d:.]+ \d+ \S*torch/\S+\]|\[Gloo\] "
    rb"|(INFO|WARNING|ERROR|USDT|STAGE):\d{4}-\d\d-\d\d [\d:]+ \d+:\d+ )"
)
_ERASE = b"\r\x1b[K"
_TICK_SECONDS = 0.2
_LONGEST_LINE = 1 << 16


class Progress(threading.Thread):
    def __init__(self, output: IO[bytes], shows_script: bool, may_be_live: bool) -> None:
        super().__init__(daemon=True)
        self._output, self._shows_script = output, shows_script
        self._is_live = may_be_live and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._began, self._status = time.monotonic(), "Starting"
        self._is_drawn = False
        self._is_within_line = False
        """The script is drawing a line of its own, such as a progress bar."""

    def run(self) -> None:
        rest = b""
        with self._output:
            while True:
                is_quiet = not select.select([self._output], [], [], _TICK_SECONDS)[0]
                chunk = b"" if is_quiet else os.read(self._output.fileno(), _LONGEST_LINE)
                lines = (rest + chunk).splitlines(keepends=True)
                is_cut = chunk and not chunk.endswith((b"\n", b"\r")) and len(lines[-1]) < _LONGEST_LINE
                rest = lines.pop() if is_cut else b""
                for line in lines:
                    self._show(line)
                if not chunk and not is_quiet:
                    break
                self._draw()
        self._write(b"\n" if self._is_within_line else b"")

    def _show(self, line: bytes) -> None:
        before, is_progress, status = line.partition(PROGRESS.encode())
        is_shown = not _TORCH_LINE.match(before) if self._shows_script else before.startswith(NOTICE.encode())
        if before and is_shown:
            self._write(before)
            self._is_within_line = not before.endswith(b"\n")
        if is_progress:
            self._status = printable(status.decode(errors="replace").strip())
            if not self._is_live:
                self._write((b"\n" if self._is_within_line else b"") + f"{self._status}\n".encode())
                self._is_within_line = False

    def _draw(self) -> None:
        if self._is_live and not self._is_within_line:
            line = f"{time.monotonic() - self._began:3.0f} s  {self._status}"
            self._write(line[: shutil.get_terminal_size().columns - 1].encode())
            self._is_drawn = True

    def _write(self, text: bytes) -> None:
        with contextlib.suppress(OSError):  # Nobody reads it, which must not hold the recorder up.
            sys.stderr.buffer.write((_ERASE if self._is_drawn else b"") + text)
            sys.stderr.buffer.flush()
        self._is_drawn = False
