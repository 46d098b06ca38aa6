"""Our TensorBoard: our tab, the profiler plugin within a memory limit, and the scalars."""

import argparse
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorboard import default, program
from tensorboard.plugins.base_plugin import TBContext, TBLoader, TBPlugin

from ..storage import Location
from .mirror import mirror_newest_runs
from .tensorboard_loading import collect_garbage_rarely
from .tensorboard_profiler import BoundedProfiler
from .tensorboard_tab import ReportTab

_MIRROR_PAUSE_SECONDS = 30


class _Loader(TBLoader):  # type: ignore[misc]
    """For a plugin that takes more than TensorBoard's context."""

    def __init__(self, load: Callable[[TBContext], TBPlugin]) -> None:
        self.load = load


@contextmanager
def configured_server(results: Location, host: str, port: int, memory_bytes: int) -> Iterator[program.TensorBoard]:
    collect_garbage_rarely()
    core, *builtin = default.get_static_plugins()
    scalars = [plugin for plugin in builtin if getattr(plugin, "plugin_name", "") in ("scalars", "timeseries")]
    reports = _Loader(lambda context: ReportTab(context, results))
    profiler = _Loader(lambda context: BoundedProfiler(context, results, memory_bytes))
    # The first tab opens first, and only ours works without a network.
    server = program.TensorBoard(plugins=[core, reports, profiler, *scalars])
    with _as_folder(results) as logdir:
        server.configure(logdir=logdir, host=host, port=port, load_fast="false")
        yield server


@contextmanager
def _as_folder(results: Location) -> Iterator[str]:
    """The plugins' own readers of buckets need other libraries and variables, and would load every run."""
    if not results.is_remote:
        yield results.text
        return
    with tempfile.TemporaryDirectory(prefix="modelprofile-", ignore_cleanup_errors=True) as folder:
        threading.Thread(target=_keep_mirrored, args=(results, Path(folder)), daemon=True).start()
        yield folder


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
    parser.add_argument("--port", type=int, default=6006)
    parser.add_argument("--memory-mib", type=int, default=2048)
    options = parser.parse_args()
    with configured_server(Location(options.logdir), options.host, options.port, options.memory_mib << 20) as server:
        raise SystemExit(server.main())


if __name__ == "__main__":
    main()
