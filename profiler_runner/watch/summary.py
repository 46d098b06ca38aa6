"""Puts each process's steps and stacks together into the report's benchmark and watch."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from modelprofile.api.report import BenchmarkResult
from modelprofile.api.watch import STACKS_FILE, LoaderWait, RankSpots, Watch, WatchedSteps

from ..node_output import NodeOutput, Recording
from ..recorder.benchmark import Timings
from ..recorder.contract import Phase
from .growth import find_growth
from .stacks import Samples, Stack, StackSamples, flame, folded, is_compiling, loading_spot, spots_outside_torch
from .stalls import Account, account_for
from .steps import Rows, Steps, read_rows

_MOST_FLAMES = 8
_NOTICEABLE_SECONDS = 0.1
_MOST_MARKS = 1000


class WatchedProcess:
    def __init__(self, output: NodeOutput, recording: Recording) -> None:
        self.output, self.recording, scratch = output, recording, output.scratch
        self.samples, self.loader_samples = (
            Samples(output.read(path(recording.worker), StackSamples, output.notes))
            for path in (scratch.stacks, scratch.loader_stacks)
        )
        self.rows = read_rows(output, recording)
        on_gpu = bool(recording.environment and recording.environment.gpus)
        has_timings = ((self.rows["phase"] != Phase.TRACED) & (self.rows["seconds"] > 0)).any()
        self.steps = Steps(self.rows, on_gpu) if has_timings else None
        own_end = output.exit.ended_at if output.exit and not output.exit.was_stopped else None
        ending = own_end - float(self.steps.ended_at[-1]) if own_end and self.steps else None
        self.account = account_for(self.steps, self.samples, ending) if self.steps else None

    @property
    def explained_share(self) -> float:
        """A rank that waits for another's checkpoint has the same stall, but not its cause."""
        stalls = self.account.stalls if self.account else ()
        # An unnamed activity may also be a wait, in the backward pass.
        weights = {"Waiting": 0.0, "Other": 1.0 - 0.5 * self.waits_in_torch}
        return sum(each.share * weights.get(each.activity, 1) for each in stalls)

    @property
    def waits_in_torch(self) -> float:
        """The share of its slow steps' samples that end in torch."""
        if not self.steps:
            return 0.0
        step = self.steps.step_at(self.samples.times)
        slow = self.samples.totals((step >= 0) & self.steps.is_slow[step])
        return sum(time for stack, time in slow if stack[-1].origin == "Torch") / (sum(time for _, time in slow) or 1)

    def untraced(self, samples: Samples, usual_only: bool = False) -> list[tuple[Stack, float]]:
        if not self.steps:
            return samples.totals()
        step = self.steps.step_at(samples.times)
        left_out = self.steps.is_traced[step] & (step >= 0)
        if usual_only:
            left_out |= (step < 0) | self.steps.is_slow[step]
        return samples.totals(~left_out)

    def named_samples(self) -> Iterator[tuple[str, list[tuple[Stack, float]]]]:
        for name, samples in (("", self.samples), (", DataLoader workers", self.loader_samples)):
            if totals := self.untraced(samples):
                yield f"{self.recording.worker}{name}", totals

    def loader_wait(self) -> LoaderWait | None:
        if not self.account or not self.rows["loaded_samples"].any():
            return None
        wait_ms, has_workers = 1000 * self.account.loader_wait, bool(self.recording.loader_pids)
        return LoaderWait(rank=self.recording.rank, wait_ms=wait_ms, has_workers=has_workers)

    def spots(self) -> RankSpots:
        usual = [each for each in self.untraced(self.samples, usual_only=True) if not is_compiling(each[0])]
        loading = [*self.untraced(self.samples), *self.untraced(self.loader_samples)]
        return RankSpots(
            rank=self.recording.rank, outside_torch=spots_outside_torch(usual), loading=loading_spot(loading)
        )


def watch_processes(nodes: list[NodeOutput]) -> list[WatchedProcess]:
    """Those that the recorder only watched, rather than called."""
    return [
        WatchedProcess(output, recording)
        for output in nodes
        for recording in output.recordings
        if recording.environment and recording.environment.step_source != "Calls"
    ]


def summarise_watch(processes: list[WatchedProcess], batch_size: int | None) -> Watch | None:
    """It also gives each recording its benchmark."""
    if not processes:
        return None
    lead = max(processes, key=lambda each: (bool(each.steps), each.recording.is_traced, round(each.explained_share, 1)))
    watch = Watch(
        saw_the_end=all(each.output.exit and not each.output.exit.was_stopped for each in processes),
        padding=lead.recording.padding,
        compiling=lead.recording.compiling,
        spots=[each.spots() for each in processes if len(each.samples)],
    )
    shown = [lead, *(each for each in processes if each is not lead)][:_MOST_FLAMES]
    watch.flames = [flame(name, totals) for each in shown for name, totals in each.named_samples()][:_MOST_FLAMES]
    growths = [(growth, each) for each in processes if each.steps for growth in find_growth(each.steps, each.recording)]
    if growths:
        watch.growth, grower = min(growths, key=lambda pair: pair[0].steps_to_limit or 0)
        watch.holder = grower.recording.holder
    if lead.steps and lead.account:
        watch.steps = _describe_steps(lead, lead.steps, lead.account, batch_size)
        watch.loader = max(
            filter(None, (each.loader_wait() for each in processes)), key=lambda it: it.wait_ms, default=None
        )
        for each in processes:
            _add_benchmark(each, batch_size, lead)
    return watch


def write_stacks(folder: Path, processes: list[WatchedProcess]) -> None:
    if lines := [line for each in processes for named in each.named_samples() for line in folded(*named)]:
        (folder / STACKS_FILE).write_text("".join(lines), encoding="utf-8")


def _describe_steps(process: WatchedProcess, steps: Steps, account: Account, batch_size: int | None) -> WatchedSteps:
    exit, began, ended = process.output.exit, float(steps.began_at[0]), float(steps.ended_at[-1])
    started_at, ended_at = (exit and exit.started_at) or began, (exit and exit.ended_at) or ended
    compiling, others = float(steps.compiling.sum()), steps.other_optimizers(process.recording.other_optimizers)
    traced = float((steps.seconds - steps.excess)[steps.is_traced].sum())
    usual = max(0, float(steps.seconds.sum()) - account.stall_seconds - traced)
    return WatchedSteps(
        rank=process.recording.rank,
        count=len(steps),
        startup_seconds=max(0, began - started_at),
        usual_seconds=usual,
        stall_seconds=account.stall_seconds,
        compiling_seconds=compiling,
        tracing_seconds=max(0, ended - began - usual - account.stall_seconds - compiling),
        ending_seconds=max(0, ended_at - ended),
        usual_step_ms=1000 * account.usual_step,
        mean_step_ms=1000 * account.mean_step,
        stalls=account.stalls,
        is_stall_traced=bool(steps.excess[steps.is_traced].sum() > max(traced, _NOTICEABLE_SECONDS)),
        recompiling_share=account.recompiling_share,
        backward_passes=steps.typical("backward_passes") or None,
        other_optimizers=others,
        batch_size_source="Spec" if batch_size else _batch_size(process.rows, steps)[1],
        series=steps.series(),
    )


def _batch_size(rows: Rows, steps: Steps) -> tuple[int | None, Literal["DataLoader", "Inputs"] | None]:
    if loaded := steps.typical("loaded_samples"):
        return loaded, "DataLoader"
    if not len(seen := rows["input_rows"][rows["input_rows"] > 0]):
        return None, None
    # With several optimizers, further backward passes are those of other models, not of micro-batches.
    passes = 1 if steps.typical("other_optimizers") else max(1, steps.typical("backward_passes"))
    return int(np.median(seen)) * passes, "Inputs"


def _add_benchmark(process: WatchedProcess, batch_size: int | None, lead: WatchedProcess) -> None:
    steps, recording = process.steps, process.recording
    if not steps or not process.account or not lead.account:
        return
    timed = steps.rows[steps.is_timed]
    timings = Timings(timed["seconds"].tolist(), float(timed["seconds"].sum()), float(timed["ended_at"][-1]))
    size = batch_size or _batch_size(process.rows, steps)[0]
    result = BenchmarkResult.model_validate(timings.describe(size, steps.warmup_steps), from_attributes=True)
    # Ranks move in step, so all have the rounds of the one that shows them best.
    mean_step = (process if recording.rank == lead.recording.rank else lead).account
    result.throughput = size / mean_step.mean_step if size and mean_step else None
    result.peak_memory_mi_b, result.loader_starts = _peak_mib(process), recording.loader_starts
    every = -(-len(timed) // _MOST_MARKS)
    began = steps.began_at[steps.is_timed][::every].tolist()
    recording.benchmark = result
    if not recording.is_traced and not recording.complete and not recording.failure:
        recording.notes.append(_why_not_traced(process))
    recording.marks = [*zip(began, range(0, len(timed), every), strict=True), (timings.ended_at, len(timed))]


def _why_not_traced(process: WatchedProcess) -> str:
    exit, is_begun = process.output.exit, (process.rows["phase"] == Phase.TRACED).any()
    missed = "all its traced steps were done" if is_begun else "it could be traced"
    if exit and exit.was_stopped:
        return f"The script was stopped before {missed}."
    return f"The script ended before {missed}. Let it run longer, or set benchmark.requests to fewer steps."


def _peak_mib(process: WatchedProcess) -> float | None:
    rows, is_early = process.rows, process.rows["phase"] <= Phase.TIMED
    if process.recording.gpu_limit_mib:
        return float(np.fmax.reduce(rows["peak_mib"], initial=0)) or None
    # On a CPU the trace takes memory of its own, so of the time after it only what grows is added.
    column = rows["heap_mib" if np.isfinite(rows["heap_mib"]).any() else "host_mib"]
    later = column[np.isfinite(column) & ~is_early]
    grown = float(later.max() - later[0]) if len(later) else 0.0
    return float(np.fmax.reduce(rows["peak_mib"][is_early], initial=0)) + grown or None
