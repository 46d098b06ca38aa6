"""Another number of CPU threads."""

import contextlib
import os
from collections.abc import Iterator
from functools import partial

import torch

from .change import Change, Subject


@contextlib.contextmanager
def with_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def changes(subject: Subject) -> Iterator[Change]:
    if not subject.on_gpu:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        for count in sorted({1, torch.get_num_threads() // 2, cores} - {0, torch.get_num_threads()}):
            yield Change(f"threads-{count}", "threads", setting=partial(with_threads, count=count))
