"""Loads a run for the profiler plugin. Its own loader starts a process for every trace at once."""

import gc
import logging
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

from torch_tb_profiler import consts
from torch_tb_profiler.profiler.data import DistributedRunProfileData, RunProfileData
from torch_tb_profiler.profiler.event_parser import ProfileRole
from torch_tb_profiler.profiler.loader import RunLoader
from torch_tb_profiler.profiler.run_generator import RunGenerator
from torch_tb_profiler.run import Run

from ..api.report import TENSORBOARD_SUFFIX
from .tensorboard_memory import traces_in

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def collect_garbage_rarely() -> None:
    """At the usual threshold, most of a load is spent looking for garbage."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def load_run(name: str, folder: Path, scratch: str) -> tuple[Run, list[str]]:
    """The run, and the names of the files that the plugin could not read."""
    pickled, unreadable = [], []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), collect_garbage_rarely) as pool:
        for trace in traces_in(folder):
            try:
                pickled.append(pool.submit(_parse, trace, scratch).result())
            except Exception:  # The plugin raises whatever its code happens to meet.
                unreadable.append(trace.name)
    # Unpacked only now that the other process has given its memory back.
    run, ranks = Run(name, str(folder)), Run(name, str(folder))
    while pickled:
        profile, communication = pickle.loads(pickled.pop(0))
        run.add_profile(profile)
        ranks.add_profile(communication)
    if run.profiles and not unreadable:
        with suppress(Exception):  # Where the ranks' collectives do not match, there is no Distributed view.
            for together in filter(None, RunLoader(name, str(folder), None)._process_spans(ranks)):
                run.add_profile(together)
    return run, unreadable


def _parse(trace: Path, scratch: str) -> bytes:
    logging.disable(logging.WARNING)  # It warns of every collective kernel.
    worker = trace.name.removesuffix(TENSORBOARD_SUFFIX)
    data = RunProfileData.parse(worker, None, str(trace), scratch)
    profile = RunGenerator(worker, None, data).generate_run_profile()
    # Results of 0.1.0 can have a trace without host events, or with an AMD GPU's allocations, as it was recorded.
    if data.avg_costs.costs[ProfileRole.Total] < 0:
        raise ValueError("the plugin finds no step")
    if data.memory_snapshot and not all(record.device_name for record in data.memory_snapshot.memory_records):
        profile.views.remove(consts.MEMORY_VIEW)
    return pickle.dumps((profile, DistributedRunProfileData(data)))
