"""Times the start of a DataLoader's workers, which a few traced steps would usually miss."""

import contextlib
import time
import weakref
from typing import Any

from torch.utils.data import DataLoader
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter as WorkerIterator

from .tracker import Tracker, WorkerStart


def watch_loaders(tracker: Tracker) -> None:
    make_iterator, stop_workers = DataLoader._get_iterator, WorkerIterator._shutdown_workers
    starts: weakref.WeakKeyDictionary[WorkerIterator, WorkerStart] = weakref.WeakKeyDictionary()

    def timed_make_iterator(loader: DataLoader[Any]) -> Any:
        began, iterator = time.perf_counter(), make_iterator(loader)
        if tracker.is_done or not isinstance(iterator, WorkerIterator) or loader.persistent_workers:
            return iterator
        starts[iterator] = start = WorkerStart(began, time.perf_counter() - began)
        with contextlib.suppress(TypeError):  # A stream has no length.
            start.batches = len(loader)
        tracker.worker_starts.append(start)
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
