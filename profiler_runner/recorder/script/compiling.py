"""Follows what torch.compile says of its own work."""

import re
import sys
from typing import Any

from ..contract import CompiledFunction, Compiling, GraphBreak
from .wording import here

_MOST_ENTRIES = 50
_RESUMED = re.compile(r"(?:torch_dynamo_resume_in_)+(.+?)(?:_at_\d+)+")


class CompileWatcher:
    def __init__(self) -> None:
        self.compiling: Compiling | None = None
        self._last_seen: object = None
        self._breaks_seen = 0
        self._functions: dict[str, CompiledFunction] = {}

    def end_step(self, is_timed: bool) -> float:
        """Seconds of compiling since the last call."""
        utils = sys.modules.get("torch._dynamo.utils")
        metrics = utils and getattr(utils, "_compilation_metrics", None)
        if not metrics or metrics[-1] is self._last_seen:
            return 0.0
        entries = list(metrics)
        seen = max((at for at, entry in enumerate(entries) if entry is self._last_seen), default=-1)
        self._last_seen, self.compiling = entries[-1], self.compiling or Compiling()
        self._add_graph_breaks(self.compiling, getattr(utils, "graph_break_reasons", []))
        return sum(self._add(self.compiling, entry, is_timed) for entry in entries[seen + 1 :])

    def _add(self, compiling: Compiling, entry: Any, is_timed: bool) -> float:
        def read(name: str) -> Any:
            return getattr(entry, name, None)  # The fields differ between releases of torch.

        seconds: float = (read("duration_us") or 0) / 1e6 or read("entire_frame_compile_time_s") or 0.0
        frame = str(read("compile_id")).rpartition("/")[0] or f"{read('co_filename')}:{read('co_firstlineno')}"
        if frame not in self._functions and read("co_name") and len(self._functions) < _MOST_ENTRIES:
            resumed = _RESUMED.fullmatch(entry.co_name)
            place = here(resumed[1] if resumed else entry.co_name, entry.co_filename, entry.co_firstlineno)
            compiling.functions.append(self._functions.setdefault(frame, CompiledFunction(place)))
        if function := self._functions.get(frame):
            function.recompiles += bool(is_timed and read("cache_size"))
            function.hit_limit |= bool(re.search(r"recompile.limit|cache_size_limit", str(read("fail_reason"))))
            if reason := read("recompile_reason"):
                function.failed_guard = re.sub(r"^\d+/\d+: ", "", reason.strip().partition("\n")[0])[:200]
        return seconds

    def _add_graph_breaks(self, compiling: Compiling, breaks: list[Any]) -> None:
        for each in breaks[self._breaks_seen :]:
            places = [here(frame.name, frame.filename, frame.lineno) for frame in reversed(each.user_stack)]
            if places and len(compiling.graph_breaks) < _MOST_ENTRIES:
                place = next((place for place in places if place.origin == "User"), places[0])
                found = GraphBreak(place, str(each.reason).strip().partition("\n")[0][:200])
                if found not in compiling.graph_breaks:
                    compiling.graph_breaks.append(found)
        self._breaks_seen = len(breaks)
