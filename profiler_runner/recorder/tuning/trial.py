"""One setting of the model in a process of its own. It answers requests, a line of JSON each, on a socket."""

import gc
import math
import socket
import sys
import traceback

import torch

from ..benchmark import time_calls, warm_up
from ..codec import decode, encode
from ..contract import (
    Applied,
    Apply,
    AskOptions,
    Failure,
    Options,
    Reason,
    TakeTurn,
    Trace,
    Traced,
    TrialAnswer,
    TrialRequest,
    Turn,
)
from ..device import choose_device, peak_memory_mib, reset_peak_memory
from ..failure import explain
from ..model.changes import applicable_changes, apply_source, own_changes, write_source
from ..model.steps import make_step, waiting
from ..model.workload import load_workload
from ..scratch import Scratch
from ..tracing import record_traces
from .outputs import output_error, sample_outputs

_INPUT_SETS = 3


class Trial:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._plan = scratch, scratch.read_plan()
        self._device = choose_device(self._plan)
        self._workload = load_workload(self._plan, self._device)

    def answer(self, request: TrialRequest) -> TrialAnswer:
        match request:
            case AskOptions():
                return self._options()
            case Apply(changes, batch_size):
                return self._apply(changes, batch_size)
            case TakeTurn(seconds):
                return self._take_turn(seconds)
            case Trace():
                record_traces(self._step, self._device, self._plan.profiler, self._scratch.tuned, "rank0")
                return Traced()

    def _options(self) -> Options:
        inputs = self._workload.inputs
        groups = {change.name: change.group for change in applicable_changes(self._workload)}
        return Options(groups, inputs.batch_size, inputs.can_vary)

    def _apply(self, names: list[str], batch_size: int) -> Applied:
        workload, own = self._workload, own_changes(self._workload)
        input_sets = [workload.inputs.make(batch_size) for _ in range(_INPUT_SETS)]
        inputs = input_sets[0]
        chosen = own + [change for change in applicable_changes(workload) if change.name in names]
        source = write_source(workload, chosen, inputs)
        # cuDNN keeps the first plan that it makes for a shape, so the original's outputs must not come before this.
        torch.backends.cudnn.benchmark |= "cudnn-autotune" in names
        # Without dropout, which would differ by chance.
        workload.set_training(False)
        expected = sample_outputs(apply_source(write_source(workload, own, inputs), workload.model, inputs), input_sets)
        run = apply_source(source, workload.model, inputs)
        sample_outputs(run, input_sets[:2])  # TorchScript runs its first calls unoptimised.
        error = output_error(expected, sample_outputs(run, input_sets)) if names else 0.0
        del expected, input_sets
        if workload.is_training:
            workload.set_training(True)
        self._step = make_step(workload, run, inputs)
        self._call = waiting(self._step, self._device)
        workload.model = None  # Freezing made copies of its weights.
        gc.collect()
        warm_up(self._call)
        reset_peak_memory(self._device)  # Autotuning and recording a graph need more than later calls do.
        self._call()
        memory = self._memory()
        self._make_room()
        return Applied(source, error if math.isfinite(error) else None, memory)

    def _take_turn(self, seconds: float) -> Turn:
        self._call()  # The other process has just had the caches.
        timings = time_calls(self._call, 2, seconds)
        self._make_room()
        return Turn(timings.latencies, timings.seconds)

    def _make_room(self) -> None:
        """For the other process, whose turn it is."""
        if self._device.type == "cuda":
            torch.cuda.empty_cache()

    def _memory(self) -> float:
        if self._device.type != "cuda":
            return peak_memory_mib(self._device)
        # A CUDA graph keeps its activations in a pool of its own, where they do not count as allocated.
        segments = torch.cuda.memory_snapshot()
        pooled = sum(each["total_size"] - each["allocated_size"] for each in segments if any(each["segment_pool_id"]))
        return peak_memory_mib(self._device) + float(pooled) / 2**20


def serve(scratch: Scratch) -> int:
    with socket.socket(fileno=sys.stdin.fileno()).makefile("rw") as channel:
        trial = None
        for line in channel:
            try:
                trial = trial or Trial(scratch)
                answer = trial.answer(decode(TrialRequest, line))
            except Exception as error:
                print("".join(traceback.format_exception_only(error))[:2000], end="")
                failure = explain(error, Reason.WORKLOAD_FAILED, "Failed", "")
                is_full = failure.reason in (Reason.GPU_OUT_OF_MEMORY, Reason.OOM_KILLED)
                message = "Ran out of memory beside the original." if is_full else str(failure).strip()[:300]
                answer = Failure(failure.reason, message)
            print(encode(answer), file=channel, flush=True)
    return 0
