"""Follows a script's DataLoaders: their batches, their workers, and how long those take to start."""

import contextlib
import functools
import os
import statistics
import time
import weakref
from collections import deque
from dataclasses import dataclass
from typing import Any

from torch.utils.data import DataLoader
from torch.utils.data.dataloader import _BaseDataLoaderIter as BatchIterator
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter as WorkerIterator

from ..contract import LoaderStarts
from ..processes import is_running
from .contents import Contents
from .imports import never_compiled
from .tracker import Tracker

_MOST_STARTS = 10_000
_MOST_SAMPLED_WORKERS = 3


@dataclass
class _WorkerStart:
    began: float
    seconds: float
    batches: int | None = None


class LoaderWatcher:
    def __init__(self, tracker: Tracker, contents: Contents) -> None:
        self._tracker, self._contents = tracker, contents
        self.pids: list[int] = []
        """The first worker of each of the latest loaders."""
        self._starts: deque[_WorkerStart] = deque(maxlen=_MOST_STARTS)
        os.register_at_fork(after_in_child=self._starts.clear)

    def starts(self, since: float) -> LoaderStarts | None:
        """Those since a reading of perf_counter, or else the last one before."""
        earlier = list(self._starts)
        repeated = [start for start in earlier if start.began > since]
        if not (starts := repeated or earlier[-1:]):
            return None
        return LoaderStarts(1000 * statistics.fmean(each.seconds for each in starts), len(repeated), starts[0].batches)

    def install(self) -> None:
        self._watch_batches()
        self._watch_workers()

    def _watch_batches(self) -> None:
        next_batch = BatchIterator.__next__

        @self._tracker.guarded
        def count(iterator: BatchIterator, batch: object, seconds: float) -> None:
            size = getattr(iterator._index_sampler, "batch_size", None)
            self._contents.add_batch(batch, size if isinstance(size, int) else None, iterator._collate_fn, seconds)

        @functools.wraps(next_batch)
        @never_compiled
        def counted_next_batch(iterator: BatchIterator) -> Any:
            began = time.perf_counter()
            batch = next_batch(iterator)
            count(iterator, batch, time.perf_counter() - began)
            return batch

        BatchIterator.__next__ = counted_next_batch  # type: ignore[method-assign, assignment]

    def _note_workers(self, iterator: WorkerIterator) -> None:
        self.pids = [*filter(is_running, self.pids), iterator._workers[0].pid or 0][-_MOST_SAMPLED_WORKERS:]
        if self._tracker.source:
            self._tracker.recording.loader_pids = self.pids
            self._tracker.save()

    def _watch_workers(self) -> None:
        note_workers = self._tracker.guarded(self._note_workers)
        make_iterator, stop_workers = DataLoader._get_iterator, WorkerIterator._shutdown_workers
        starts: weakref.WeakKeyDictionary[WorkerIterator, _WorkerStart] = weakref.WeakKeyDictionary()

        def timed_make_iterator(loader: DataLoader[Any]) -> Any:
            began, iterator = time.perf_counter(), make_iterator(loader)
            if isinstance(iterator, WorkerIterator):
                note_workers(iterator)
            if not isinstance(iterator, WorkerIterator) or loader.persistent_workers:
                return iterator
            starts[iterator] = start = _WorkerStart(began, time.perf_counter() - began)
            with contextlib.suppress(Exception):  # A stream has no length, and says so in its own way.
                start.batches = len(loader)
            self._starts.append(start)
            # Weakly, or the cycle would keep the workers alive after the script has dropped the iterator.
            reference = weakref.ref(iterator)

            def timed_first_batch() -> Any:
                asked, target = time.perf_counter(), reference()
                assert target is not None
                del target._next_data
                try:
                    return target._next_data()
                finally:
                    start.seconds += time.perf_counter() - asked

            iterator._next_data = timed_first_batch  # type: ignore[method-assign]
            return iterator

        def timed_stop_workers(iterator: WorkerIterator) -> None:
            start, began = starts.get(iterator), time.perf_counter()
            stop_workers(iterator)
            if start:
                start.seconds += time.perf_counter() - began

        DataLoader._get_iterator = timed_make_iterator  # type: ignore[method-assign, assignment]
        WorkerIterator._shutdown_workers = timed_stop_workers  # type: ignore[method-assign, assignment]
