"""The stages of measuring a model."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
import torch.distributed as distributed
from torch.nn.parallel import DistributedDataParallel

from ..agreement import among_ranks
from ..benchmark import extent, measure, time_calls, warm_up
from ..contract import Plan, Recording
from ..cpu_wait import CpuWaitClock
from ..device import choose_device, describe_device, peak_memory_mib, reset_peak_memory, synchronise, why_no_gpu
from ..log import NOTICE, PROGRESS
from ..memory import ResidentTensors
from ..peaks import add_peaks
from ..scratch import Scratch
from ..tracing import gpu_busy_seconds, product_seconds, record_traces
from .calling import make_run
from .steps import TrainingStep, made_up_loss, make_step, time_concurrently, time_generation, time_phases, waiting
from .turns import Turns
from .workload import Workload, load_workload


def measure_and_trace(scratch: Scratch, plan: Plan, recording: Recording, local_rank: int | None) -> None:
    """`local_rank` is set for one rank of a distributed training."""

    def say(progress: str) -> None:
        scratch.save_recording(recording)
        if not local_rank:
            print(f"{PROGRESS}{progress}")

    device = choose_device(plan, local_rank or 0)
    if plan.gpus and device.type == "cpu" and not local_rank:
        print(f"{NOTICE}No GPU is available here ({why_no_gpu()}), so this profile is of the CPU.")
    environment = describe_device(recording, device, plan, "Calls")
    say(f"Loading {plan.model.path or plan.model.factory or plan.model.hugging_face} on {environment.device}")
    measure_workload(scratch, plan, recording, load_workload(plan, device), say, local_rank)


def measure_workload(
    scratch: Scratch,
    plan: Plan,
    recording: Recording,
    workload: Workload,
    say: Callable[[str], None],
    local_rank: int | None = None,
) -> None:
    device, concurrency = workload.device, plan.benchmark.concurrency
    environment = recording.environment or describe_device(recording, device, plan, "Calls")
    environment.workload = workload.describe() + (f", {concurrency} at once" if concurrency > 1 else "")

    with workload.blaming_inputs():
        inputs = workload.inputs.make()
        run = make_run(workload, workload.model)
        step = make_step(workload, run, inputs)
        if local_rank is not None:
            made_up_loss(run(*inputs)).backward()
    if local_rank is not None:
        step = make_step(workload, make_run(workload, _data_parallel(workload)), inputs)
    synchronise(device)
    reset_peak_memory(device)  # Loading may have held the weights in another precision.
    with workload.blaming_inputs() if local_rank is None else nullcontext():
        first_call_ms = 1000 * time_calls(waiting(step, device), 1).seconds

    say(f"The first call took {first_call_ms:.1f} ms; warming up and timing")
    cpu_wait, turns = CpuWaitClock(), Turns(scratch) if plan.takes_turns else None
    if turns:
        timings, warmup_calls = turns.measure(waiting(step, device), *extent(plan))
    elif concurrency > 1:
        warmup_calls, timings = warm_up(waiting(step, device)), time_concurrently(step, device, plan)
    else:
        timings, warmup_calls = measure(waiting(step, device), *extent(plan), among_ranks("benchmark"))
    if not turns:  # Half of that time was the other model's.
        # Concurrent callers are meant to compete for the cores.
        recording.marks, recording.cpu_wait = timings.marks(), cpu_wait.read() if concurrency == 1 else None
    recording.benchmark = result = timings.describe(workload.inputs.batch_size, warmup_calls)
    result.first_call_ms, result.concurrency = first_call_ms, concurrency
    result.peak_memory_mi_b, p50 = peak_memory_mib(device), result.latency_ms.p50
    if isinstance(step, TrainingStep):
        result.training = time_phases(step, device)
    if workload.generation:
        result.generation = time_generation(workload, step, result.throughput or 0)

    if turns:
        scratch.save_recording(recording)
        turns.wait()
    say(f"p50 is {p50:.3f} ms over {result.calls} calls; tracing")
    resident = ResidentTensors(device)
    profiler = record_traces(step, device, plan.profiler, scratch.traces, recording.worker)
    recording.resident_memory = resident.read()
    if plan.tuning.enabled:
        assert profiler.profiler and profiler.profiler.kineto_results
        busy_seconds = gpu_busy_seconds if device.type == "cuda" else product_seconds
        busy_ms = 1000 * busy_seconds(profiler.profiler.kineto_results.events())
        recording.arithmetic_share = busy_ms / plan.profiler.active / p50
    if local_rank is not None:
        distributed.barrier()  # A rank that left early would break the connections of those still exporting.
    if turns:
        turns.wait()
    if not recording.rank:
        add_peaks(environment, device)


def _data_parallel(workload: Workload) -> torch.nn.Module:
    """Call after one backward pass, which shows whether all weights take part."""
    model, on_gpu = workload.model, workload.device.type == "cuda"
    has_unused = any(weight.grad is None for weight in model.parameters() if weight.requires_grad)
    model.zero_grad()
    distributed.init_process_group("nccl" if on_gpu else "gloo")
    return DistributedDataParallel(model, [workload.device] if on_gpu else None, find_unused_parameters=has_unused)
