"""One process's trace, from the order to its removal."""

import contextlib
import os
import time
from io import FileIO

from ..recorder.target.messages import LEAD_SECONDS, WARM_UP_SECONDS, Order, Outcome, Result
from .kineto import Client

FILE_PREFIX = "trace-"
_GPU_BUFFER_MIB = 128


class Capture:
    def __init__(self, client: Client, order: Order) -> None:
        self.client, self._order = client, order
        self._start = time.monotonic() + order.starts_in
        self._end = self._grew_at = self._start + order.seconds
        self._asked_name = client.folder / f"{FILE_PREFIX}{os.urandom(4).hex()}.json"
        # Kineto adds the process's ID, and renames the file when it is whole.
        self._whole = self._asked_name.with_stem(f"{self._asked_name.stem}_{client.pid}")
        self.paths = (self._whole, self._whole.with_suffix(".json.tmp"))
        self.file: FileIO | None = None
        self.bytes = 0
        self._has_begun = False
        self.outcome: Outcome | None = None
        self.is_wanted = True
        self.is_too_large = False

    def config(self) -> str:
        """For its process, which is asking for orders."""
        if self.file or self.outcome:
            return ""
        starts_in = self._start - time.monotonic()
        if self.client.is_profiling or starts_in < LEAD_SECONDS or not self.is_wanted:
            self.outcome = Outcome.OWN_PROFILER if self.client.is_profiling else Outcome.MISSED
            return ""
        try:
            # Made by us, it can be read and emptied whatever the job's user and umask are.
            self.file = FileIO(self.paths[1], "x+")
        except OSError:
            self.outcome = Outcome.NOT_WRITTEN
            return ""
        settings = {
            "ACTIVITIES_LOG_FILE": self._asked_name,
            "PROFILE_START_TIME": round((time.time() + starts_in) * 1000),
            "ACTIVITIES_WARMUP_PERIOD_SECS": WARM_UP_SECONDS,
            "ACTIVITIES_DURATION_MSECS": round(self._order.seconds * 1000),
            "ACTIVITIES_MAX_GPU_BUFFER_SIZE_MB": _GPU_BUFFER_MIB,
            "PROFILE_REPORT_INPUT_SHAPES": "true" if self._order.record_shapes else "false",
        }
        return "".join(f"{name}={value}\n" for name, value in settings.items())

    def follow(self) -> None:
        if self.outcome:
            return
        now, is_whole = time.monotonic(), self._whole.exists()
        if self.file:
            self._has_begun |= self.client.is_profiling
            if (size := os.fstat(self.file.fileno()).st_size) > self.bytes:
                self.bytes, self._grew_at = size, max(now, self._end)
            if self.is_too_large or not self.is_wanted:
                # Kineto cannot be stopped. It writes on at its old place, and what lies before takes no room.
                self.file.truncate(0)
        if is_whole:
            self.outcome = Outcome.TOO_LARGE if self.is_too_large else Outcome.TRACED
        elif self.client.is_silent:
            self.outcome = Outcome.ENDED
        elif self._has_given_up(now):
            unwritten = Outcome.NOT_WRITTEN if self._has_begun else Outcome.MISSED
            self.outcome = Outcome.OWN_PROFILER if self.client.is_profiling else unwritten

    def result(self) -> Result:
        assert self.outcome
        return Result(self.client.folder.name, self.client.pid, self.outcome, self.bytes)

    def remove(self) -> None:
        for path in self.paths:
            with contextlib.suppress(OSError):
                path.unlink()
        if self.file:
            self.file.close()

    def _has_given_up(self, now: float) -> bool:
        """Kineto says that it is profiling until the file is whole, and sorts its events before it writes any."""
        if self.client.is_profiling:
            return now > self._grew_at + 15 + 10 * self._order.seconds
        return self.client.last_seen > self._end + 1
