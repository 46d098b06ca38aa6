"""The end of a failed run's log, as a terminal would have left it."""

import re
from pathlib import Path

_MOST_BYTES = 6000
_MOST_LINES = 40
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def read_log_end(log: Path) -> str | None:
    if not log.is_file():
        return None
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _MOST_BYTES))
        text = _TERMINAL_CODES.sub("", file.read().decode(errors="replace"))
    # A progress bar goes back to the start of its line, and only its last state counts.
    lines = [line.rstrip().rpartition("\r")[2] for line in text.rstrip().split("\n")]
    return "\n".join(lines[-_MOST_LINES:]) or None
