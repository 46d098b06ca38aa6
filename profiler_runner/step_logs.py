"""Turns the steps that a script's processes wrote down into their benchmarks."""

import numpy as np
from numpy.typing import NDArray

from modelprofile.api.report import BenchmarkResult

from .node_output import NodeOutput, Recording
from .recorder.benchmark import Timings
from .recorder.contract import Phase, StepRow

Rows = NDArray[np.void]
_ROW = np.dtype([(name, np.float64) for name in StepRow._fields])


def add_benchmarks(output: NodeOutput, batch_size: int | None) -> None:
    for recording in output.recordings:
        if len(rows := read_steps(output, recording)):
            _add_benchmark(recording, rows, batch_size)
            if not recording.complete and not recording.failure:
                traced = any(output.scratch.traces.glob(f"{recording.worker}.*.json"))
                missed = "all its traced steps were done" if traced else "it could be traced"
                remedy = "Let it run longer, or set benchmark.requests to fewer steps."
                recording.notes.append(f"The script ended before {missed}. {remedy}")


def read_steps(output: NodeOutput, recording: Recording) -> Rows:
    path = output.scratch.step_log(recording.worker)
    rows = np.fromfile(path, _ROW, path.stat().st_size // _ROW.itemsize) if output.is_own(path) else np.empty(0, _ROW)
    is_valid = (rows["seconds"] > 0) & (rows["seconds"] < 1e9) & (rows["ended_at"] > 0) & (rows["ended_at"] < 1e11)
    if not is_valid.all():
        recording.notes.append(f"{np.count_nonzero(~is_valid)} of {recording.worker}'s steps have no valid time.")
    valid: Rows = rows[is_valid]
    return valid


def _add_benchmark(recording: Recording, rows: Rows, batch_size: int | None) -> None:
    timed, warm_up = (rows[rows["phase"] == phase] for phase in (Phase.TIMED, Phase.WARM_UP))
    # The warm-up's timings serve only for a script that ends during it. The first step of all has no timing.
    timed, warmup_calls = (timed, len(warm_up) + 1) if len(timed) else (warm_up, 1)
    if not len(timed):
        return
    timings = Timings(timed["seconds"].tolist(), float(timed["seconds"].sum()), float(timed["ended_at"][-1]))
    result = BenchmarkResult.model_validate(timings.describe(batch_size, warmup_calls), from_attributes=True)
    peaks = rows["peak_mib"][np.isfinite(rows["peak_mib"]) & (rows["phase"] != Phase.TRACED)]
    result.peak_memory_mi_b = float(peaks.max()) if len(peaks) else None
    result.loader_starts = recording.loader_starts
    recording.benchmark, recording.marks = result, timings.marks()
