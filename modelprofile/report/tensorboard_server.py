"""Our TensorBoard: the stock one, except that the profiler plugin holds only the newest runs that fit in memory."""

import argparse
import gc
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensorboard import default, program
from torch_tb_profiler.plugin import TorchProfilerPlugin

from ..api.report import TENSORBOARD_SUFFIX
from ..storage import Location
from .mirror import mirror_newest_runs
from .tensorboard_tab import ReportTab, published_runs

# What the plugin needs, with a margin: this much for itself, and for each trace a process and a multiple of its size.
_BASE_BYTES = 300 << 20
_BYTES_PER_FILE = 100 << 20
_BYTES_PER_TRACE_BYTE = 8
_MOST_RUNS = 10
_MIRROR_PAUSE_SECONDS = 30
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def memory_to_load(folder: Path) -> int:
    needed = 0
    for trace in folder.glob(f"*{TENSORBOARD_SUFFIX}"):
        with trace.open("rb") as file:
            packed = file.seek(-4, 2)
            # gzip ends with the unpacked size, modulo 4 GiB; traces shrink to less than a fifth.
            unpacked = max(int.from_bytes(file.read(), "little"), 5 * packed)
        needed += _BYTES_PER_FILE + _BYTES_PER_TRACE_BYTE * unpacked
    return needed


def runs_that_fit(logdir: Path, memory_bytes: int) -> dict[str, Path]:
    """The newest runs that fit together; one that would not fit even alone is passed over."""
    chosen: dict[str, Path] = {}
    whole = left = memory_bytes - _BASE_BYTES
    for name, folder in published_runs(logdir).items():
        if 0 < (needed := memory_to_load(folder)) <= whole:
            if needed > left or len(chosen) == _MOST_RUNS:
                break
            chosen[name] = folder
            left -= needed
    return chosen


def _keep_mirrored(source: Location, folder: Path) -> None:
    while True:
        try:
            mirror_newest_runs(source, folder)
        except OSError as error:
            print(f"Cannot read the results: {error}", flush=True)
        time.sleep(_MIRROR_PAUSE_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logdir", required=True)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", default="6006")
    parser.add_argument("--memory-mib", type=int, default=2048)
    options = parser.parse_args()
    if (source := Location(options.logdir)).is_remote:
        # The plugin's own readers need other libraries and variables, and would load every run.
        options.logdir = tempfile.mkdtemp()
        threading.Thread(target=_keep_mirrored, args=(source, Path(options.logdir)), daemon=True).start()

    class BoundedProfiler(TorchProfilerPlugin):  # type: ignore[misc]
        def _get_run_dirs(self) -> Iterator[str]:
            wanted = runs_that_fit(Path(self.logdir), options.memory_mib << 20)
            with self._runs_lock:
                for name in self._runs.keys() - wanted.keys():
                    del self._runs[name]
                    getattr(self, "diff_run_cache", {}).clear()
                    getattr(self, "diff_run_flatten_cache", {}).clear()
                    gc.collect()
            return map(str, wanted.values())

    core, *builtin = default.get_static_plugins()
    scalars: list[Any] = [
        plugin for plugin in builtin if getattr(plugin, "plugin_name", "") in ("scalars", "timeseries")
    ]
    # The first tab opens first, and only ours works without a network.
    server = program.TensorBoard(plugins=[core, ReportTab, BoundedProfiler, *scalars])
    server.configure(logdir=options.logdir, host=options.host, port=int(options.port), load_fast="false")
    raise SystemExit(server.main())


# Here and in the plugin's loading processes: at the usual threshold, most of a load is spent looking for garbage.
if __name__ in ("__main__", "__mp_main__"):
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
if __name__ == "__main__":
    main()
