"""What one step of a model is, and the timings that look inside one."""

import itertools
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..benchmark import Call, Timings, extent, time_calls
from ..contract import GenerationResult, Plan, Reason, TrainingPhases
from ..device import synchronise
from ..failure import RecordingError
from .hugging_face import TokenClock
from .workload import Workload

_PHASE_STEPS = 9


def output_tensors(output: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(output) if isinstance(leaf, torch.Tensor)]


def made_up_loss(output: Any) -> torch.Tensor:
    terms = [each.float().square().mean() for each in output_tensors(output) if each.requires_grad]
    if not terms:
        raise RecordingError(Reason.WORKLOAD_FAILED, "No output depends on a trainable weight. Set mode to Inference.")
    return sum(terms[1:], terms[0])


class TrainingStep:
    def __init__(self, workload: Workload, forward: Call) -> None:
        weights = [each for each in getattr(workload.model, "parameters", list)() if each.requires_grad]
        if not weights:
            raise RecordingError(Reason.WORKLOAD_FAILED, "The model has no trainable weights. Set mode to Inference.")
        # So small a rate that the made-up loss cannot drive the weights to infinity.
        kind = torch.optim.AdamW if workload.settings.optimizer == "AdamW" else partial(torch.optim.SGD, momentum=0.9)
        self._optimizer, self._forward = kind(weights, lr=1e-7), forward

    def __call__(self, after_phase: Call = lambda: None) -> None:
        loss = made_up_loss(self._forward())
        after_phase()
        loss.backward()
        after_phase()
        self._optimizer.step()
        self._optimizer.zero_grad()
        after_phase()


def make_step(workload: Workload, run: Callable[..., Any], inputs: list[Any]) -> Call:
    """It queues one step's work, and does not wait for a GPU."""
    torch.set_grad_enabled(workload.is_training)
    forward = partial(run, *inputs)
    return TrainingStep(workload, forward) if workload.is_training else forward


def waiting(step: Call, device: torch.device, wait: Call = torch.cuda.synchronize) -> Call:
    def step_and_wait() -> None:
        step()
        wait()

    return step_and_wait if device.type == "cuda" else step


def time_phases(step: TrainingStep, device: torch.device) -> TrainingPhases:
    marks = [time.perf_counter()]

    def mark() -> None:
        synchronise(device)
        marks.append(time.perf_counter())

    for _ in range(_PHASE_STEPS):
        step(mark)
    spans = [1000 * (end - start) for start, end in itertools.pairwise(marks)]
    return TrainingPhases(*(statistics.median(spans[phase::3]) for phase in range(3)))


def time_generation(workload: Workload, step: Call, throughput: float) -> GenerationResult:
    """In calls of their own, since streaming tokens makes the host wait for each."""
    generate, firsts = workload.model.generate, []
    for _ in range(5):
        synchronise(workload.device)
        clock = TokenClock()
        workload.model.generate = partial(generate, streamer=clock)
        step()
        firsts.append(1000 * clock.seconds[1])
    del workload.model.generate
    tokens = workload.generation["max_new_tokens"]
    return GenerationResult(tokens, statistics.median(firsts), tokens * throughput)


def time_concurrently(step: Call, device: torch.device, plan: Plan) -> Timings:
    threads, (calls, seconds) = plan.benchmark.concurrency, extent(plan)
    together = threading.Barrier(threads)

    def client(number: int) -> tuple[Timings | None, float]:
        stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        with torch.no_grad(), torch.cuda.stream(stream) if stream else nullcontext():
            call = waiting(step, device, stream.synchronize) if stream else step
            try:
                time_calls(call, 3)  # Each thread and stream has caches of its own to fill.
            except BaseException:
                together.abort()
                raise
            together.wait()
            began, share = time.time(), max(bool(seconds), len(range(number, calls, threads)))
            return (time_calls(call, share, seconds) if share else None), began

    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(client, number) for number in range(threads)]
    futures.sort(key=lambda future: isinstance(future.exception(), threading.BrokenBarrierError))
    results = [(timings, began) for timings, began in (future.result() for future in futures) if timings]
    # In order of time, as far as each thread's own order tells, so that drift can still be seen.
    spread = sorted(
        (at / len(each.latencies), latency) for each, _ in results for at, latency in enumerate(each.latencies)
    )
    ended = max(timings.ended_at for timings, _ in results)
    return Timings([latency for _, latency in spread], ended - min(began for _, began in results), ended)
