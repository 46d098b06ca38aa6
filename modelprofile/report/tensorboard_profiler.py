"""The stock profiler plugin, made to hold only the runs that fit in memory and to say which it leaves out."""

import gc
import logging
import time
from collections import defaultdict
from pathlib import Path

from tensorboard.plugins.base_plugin import TBContext
from torch_tb_profiler.plugin import TorchProfilerPlugin
from werkzeug import Request, Response

from ..storage import Location
from .tensorboard_loading import load_run
from .tensorboard_memory import NOT_AMONG_NEWEST, choose_runs
from .tensorboard_runs import MOST_LOADED_RUNS, published_runs
from .tensorboard_tab import Routes, as_json, as_routes, script

_SCAN_PAUSE_SECONDS = 3


class BoundedProfiler(TorchProfilerPlugin):  # type: ignore[misc]
    def __init__(self, context: TBContext, results: Location, memory_bytes: int) -> None:
        """For `results` in a bucket, the logdir is a copy of the newest."""
        self._results, self._memory_bytes = results, memory_bytes
        self._left_out: dict[str, str] = {}
        self._unreadable: dict[str, list[str]] = {}
        """Has every run that was loaded, also one with no readable trace."""
        self._is_scanning = True
        self.diff_run_cache: dict[object, object] = {}
        self.diff_run_flatten_cache: dict[object, object] = {}
        super().__init__(context)  # Starts _monitor_runs.

    @property
    def is_loading(self) -> bool:
        return self._is_scanning

    def is_active(self) -> bool:
        """Also with no run, so that it can say why."""
        return True

    def get_plugin_apps(self) -> Routes:
        ours = as_routes({"/index.js": lambda _: script("profiler_tab.js"), "/left-out": self._list_left_out})
        return {**super().get_plugin_apps(), **ours}

    def _list_left_out(self, _: Request) -> Response:
        by_reason = defaultdict(list)
        for place, name in enumerate(published_runs(self._results)):
            if (files := self._unreadable.get(name)) is not None:
                for file in files:
                    by_reason["the profiler plugin cannot read the trace"].append(f"{name}/{file}")
            else:
                otherwise = "it is still loading" if place < MOST_LOADED_RUNS else NOT_AMONG_NEWEST
                by_reason[self._left_out.get(name, otherwise)].append(name)
        return as_json(by_reason)

    def _monitor_runs(self) -> None:
        while True:
            try:
                self._scan()
            except Exception:  # Whatever goes wrong with one scan, later runs must still be loaded.
                logging.exception("Cannot load the results")
            self._is_scanning = False
            time.sleep(_SCAN_PAUSE_SECONDS)

    def _scan(self) -> None:
        folders = {name: Path(folder.text) for name, folder in published_runs(Location(self.logdir)).items()}
        choice = choose_runs(folders, self._memory_bytes)
        self._left_out = choice.left_out
        for name in self._unreadable.keys() - choice.runs:
            self._drop(name)
        for name in choice.runs:
            if name not in self._unreadable:
                self._is_scanning = True
                self._load(name, folders[name])

    def _load(self, name: str, folder: Path) -> None:
        run, unreadable = load_run(name, folder, self._temp_dir)
        with self._runs_lock:
            self._unreadable[name] = unreadable
            if run.profiles:
                self._runs: dict[str, object] = dict(sorted({**self._runs, name: run}.items()))

    def _drop(self, name: str) -> None:
        with self._runs_lock:
            del self._unreadable[name]
            self._runs.pop(name, None)
        self.diff_run_cache.clear()
        self.diff_run_flatten_cache.clear()
        gc.collect()
