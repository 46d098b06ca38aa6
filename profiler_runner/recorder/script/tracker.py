"""Takes one process of a script through its stages, a step at a time: warm-up, timing, tracing, stopping."""

import contextlib
import hashlib
import os
import statistics
import threading
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass

import torch
import torch.distributed as distributed
from torch.utils.data import get_worker_info

from ..agreement import among_ranks
from ..benchmark import extent, rounds
from ..device import describe_device, is_capturing_graph, peak_memory_mib, require_gpu_if_asked
from ..failure import RecordingError, explain
from ..out_of_memory import add_evidence
from ..scratch import Json, Plan, Recording, Scratch
from ..tracing import scheduled_profiler, traces_of, unmark_step
from .clock import StepClock

_WARMUP_STEPS = 2
# A script with an optimizer may evaluate before it trains; this long, and forward calls are all that it does.
_PATIENCE_FOR_OPTIMIZER = 30.0
_POLL_SECONDS = 0.02
Stages = Generator[None, None, None]


@dataclass
class WorkerStart:
    began: float
    seconds: float
    batches: int | None = None


def is_loader_worker() -> bool:
    return get_worker_info() is not None


class Tracker:
    def __init__(self, scratch: Scratch, plan: Plan) -> None:
        self.scratch, self.plan = scratch, plan
        self.has_optimizer = self.has_modules = False
        self._inherited: list[object] = []
        self._stages: Stages | None = None
        self.reset()

    def reset(self) -> None:
        """For a new process. A parent's stages are kept alive, since closing them here would export its trace."""
        self._inherited.append(self._stages)
        self._stages = None
        self.recording: Recording | None = None
        self._advancing = threading.Lock()
        self._tracing_thread: threading.Thread | None = None
        self.source: str | None = None
        self._weights_device: torch.device | None = None
        self.is_done = self.has_own_traces = False
        self.worker_starts: list[WorkerStart] = []
        self.abandon_window: Callable[[], None] | None = None

    def device(self) -> torch.device:
        """Where the weights are; a script can use cuda:1 without ever making it the current device."""
        if not torch.cuda.is_initialized():
            return torch.device("cpu")
        return self._weights_device or torch.device("cuda", torch.cuda.current_device())

    def begin(self, source: str) -> Recording:
        recording = self._own_recording()
        self.source = source
        try:
            # On a cluster, a script that leaves its GPU unused fails for lack of kernels.
            expects_gpu = not self.plan.cpu_if_no_gpu and require_gpu_if_asked(self.plan)
        except RecordingError as error:
            self._fail(error)
            raise SystemExit(str(error)) from None
        device = torch.device("cuda") if expects_gpu and not torch.cuda.is_initialized() else self.device()
        describe_device(recording, device, self.plan, source)
        assert recording.environment
        # Arguments can set the inputs, and can hold secrets.
        command = hashlib.sha256(repr(self.plan.script["command"]).encode()).hexdigest()[:8]
        batch = f", batch size {size}" if (size := self.plan.script.get("batchSize")) else ""
        recording.environment["workload"] = f"Script with command {command}{batch}"
        self.scratch.save_recording(recording)
        return recording

    def step_ended(self, source: str, weights: Callable[[], Iterable[torch.Tensor]]) -> None:
        if self.source == "OwnProfiler" and self.has_own_traces:
            self.finish()
        if self.is_done or is_capturing_graph():
            return
        # A profiler belongs to the thread that started it; and another thread may be ending a step at this moment.
        is_our_thread = self._tracing_thread in (None, threading.current_thread())
        if not is_our_thread or not self._advancing.acquire(blocking=False):
            return
        try:
            is_over = self._advance(source, weights)
        finally:
            self._advancing.release()
        if is_over:
            self.finish()

    def _advance(self, source: str, weights: Callable[[], Iterable[torch.Tensor]]) -> bool:
        """Whether the last stage is over."""
        if source != self.source:
            if is_loader_worker() or self.source not in (None, "Forward"):
                return False
            self._drop_what_was_begun()
            self._weights_device = next((weight.device for weight in weights() if weight.is_cuda), None)
            self._stages = self._follow(self.begin(source))
        assert self._stages and self.recording
        try:
            return bool(next(self._stages, True))
        except Exception as error:  # Ours must never be the reason that a script fails.
            self.recording.notes.append(f"The script could not be traced: {error}.")
            return True

    def yield_to_own_profiler(self) -> None:
        if self.is_done or self.source == "OwnProfiler" or is_loader_worker():
            return
        self._drop_what_was_begun()
        self.begin("OwnProfiler")

    def finish(self) -> None:
        if self.is_done or not self.recording:
            return
        self.is_done = self.recording.complete = True
        self.scratch.save_recording(self.recording)
        if not self.plan.script["runToEnd"]:
            while not self.scratch.stop.exists():
                time.sleep(_POLL_SECONDS)
            raise SystemExit(0)

    def crashed(self, error: BaseException) -> None:
        if not isinstance(error, KeyboardInterrupt):
            failure = explain(error, "WorkloadFailed", "The script failed", "Its log has the traceback.")
            self._fail(add_evidence(failure, error, self.scratch, self._own_recording().worker))

    def exiting(self) -> None:
        if self.abandon_window:
            self.abandon_window()
        if self.is_done or not self.recording:
            return
        if self._stages:
            self._stages.close()
        traced = bool(traces_of(self.scratch.traces, self.recording.worker))
        if self.source and self.source != "OwnProfiler":
            missed = "all its traced steps were done" if traced else "it could be traced"
            remedy = "Let it run longer, or set benchmark.requests to fewer steps."
            self.recording.notes.append(f"The script ended before {missed}. {remedy}")
        self.is_done = self.recording.exited = True
        self.scratch.save_recording(self.recording)

    def _own_recording(self) -> Recording:
        if not self.recording:
            in_group = distributed.is_available() and distributed.is_initialized()
            rank = distributed.get_rank() if in_group else int(os.environ.get("RANK", self.plan.node))
            local_ranks = distributed.get_world_size() // self.plan.nodes if in_group else 1
            self.recording = self.scratch.new_recording(rank, int(os.environ.get("LOCAL_WORLD_SIZE", local_ranks)))
        return self.recording

    def _fail(self, error: RecordingError) -> None:
        recording = self._own_recording()
        recording.fail(error)
        self.scratch.save_recording(recording)

    def _drop_what_was_begun(self) -> None:
        """Timings stay, until better ones replace them."""
        if self.abandon_window:
            self.abandon_window()
        if self._stages and self.recording:
            self._stages.close()
            self._stages = self._tracing_thread = None
            for trace in traces_of(self.scratch.traces, self.recording.worker):
                trace.unlink()

    def _follow(self, recording: Recording) -> Stages:
        """Resumed at the end of each step."""
        if recording.rank == 0:
            print(f"modelprofile: timing steps, which end with each {str(self.source).lower()} call")
        yield from self._time_steps(recording)
        if torch._C._autograd._profiler_enabled():
            raise RuntimeError("it runs under torch.autograd.profiler or emit_nvtx, and only one profiler can run")
        self._tracing_thread, device = threading.current_thread(), self.device()
        profiler, steps = scheduled_profiler(self.plan.profiler, device, self.scratch.traces, recording.worker)
        try:
            with profiler:
                for _ in range(steps):
                    yield
                    # torch waits only for the current device before it ends a trace.
                    with torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext():
                        profiler.step()
        except GeneratorExit:
            unmark_step(self.scratch.traces, recording.worker, profiler.step_num)
            raise

    def _time_steps(self, recording: Recording) -> Stages:
        agree, (calls, seconds) = among_ranks(str(self.source)), extent(self.plan.benchmark)
        clock, warmup, began, whole = StepClock(self.device()), 0, time.perf_counter(), False
        try:
            clock.mark()
            for _ in range(_WARMUP_STEPS):
                yield
                clock.mark()
            # The warm-up's own timings served only for a script that ends during it.
            clock, warmup, began = StepClock(self.device()), _WARMUP_STEPS + 1, time.perf_counter()
            clock.mark()
            if self.source == "Forward" and self.has_optimizer and self.plan.script["steps"] == "Auto":
                seconds = max(seconds, _PATIENCE_FOR_OPTIMIZER)
            for count in rounds(calls, seconds, agree):
                for _ in range(count):
                    yield
                    clock.mark()
            whole = True
        finally:
            if timings := clock.timings():
                recording.marks = timings.marks()
                recording.benchmark = timings.describe(self.plan.script.get("batchSize"), warmup) | {
                    "peakMemoryMiB": peak_memory_mib(self.device()),
                    "loaderStarts": self._loader_starts(began),
                }
                recording.benchmark["stable"] &= whole
                self.scratch.save_recording(recording)

    def _loader_starts(self, since: float) -> Json | None:
        repeated = [start for start in self.worker_starts if start.began > since]
        if not (starts := repeated or self.worker_starts[-1:]):
            return None
        stall = statistics.fmean(start.seconds for start in starts)
        return {"stallMs": 1000 * stall, "repeats": len(repeated), "batchesPerEpoch": starts[0].batches}
