"""Times the start of a DataLoader's workers, which a few traced steps would usually miss."""

import contextlib
import os
import statistics
import time
import weakref
from collections import deque
from dataclasses import dataclass
from typing import Any

from torch.utils.data import DataLoader
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter as WorkerIterator

from ..contract import LoaderStarts

_MOST_STARTS = 100_000


@dataclass
class _WorkerStart:
    began: float
    seconds: float
    batches: int | None = None


class LoaderWatcher:
    def __init__(self) -> None:
        self._starts: deque[_WorkerStart] = deque(maxlen=_MOST_STARTS)
        os.register_at_fork(after_in_child=self._starts.clear)

    def starts(self, since: float, until: float) -> LoaderStarts | None:
        """Those between two readings of perf_counter, or else the last one before."""
        earlier = [start for start in self._starts if start.began <= until]
        repeated = [start for start in earlier if start.began > since]
        if not (starts := repeated or earlier[-1:]):
            return None
        return LoaderStarts(1000 * statistics.fmean(each.seconds for each in starts), len(repeated), starts[0].batches)

    def install(self) -> None:
        make_iterator, stop_workers = DataLoader._get_iterator, WorkerIterator._shutdown_workers
        starts: weakref.WeakKeyDictionary[WorkerIterator, _WorkerStart] = weakref.WeakKeyDictionary()

        def timed_make_iterator(loader: DataLoader[Any]) -> Any:
            began, iterator = time.perf_counter(), make_iterator(loader)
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
