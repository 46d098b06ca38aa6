"""Timings that tell a slower model from a virtual machine whose host has moved its cores apart."""

import multiprocessing
import statistics

import torch

from ..benchmark import Call, time_calls

# The fewest elements for which torch uses one more thread.
_ELEMENTS_PER_THREAD = 32768
_HANDOVER_SECONDS = 0.02
_ONE_THREAD_SECONDS = 0.3
_LONGEST_WAIT_SECONDS = 5
_LONGEST_CALL_MS = 400
# Another number of threads makes torch.compile repeat the work of the first call.
_LONGEST_FIRST_CALL_MS = 1000


def time_handover() -> float:
    """Microseconds in which each of torch's threads writes a row, and then its neighbour's."""
    rows = torch.ones(torch.get_num_threads() + 1, _ELEMENTS_PER_THREAD, device="cpu", dtype=torch.float32)
    own, neighbours = rows[:-1], rows[1:]
    return 1e6 * statistics.median(time_calls(lambda: (own.neg_(), neighbours.neg_()), 5, _HANDOVER_SECONDS).latencies)


def time_on_one_thread(step: Call, first_call_ms: float, p50_ms: float) -> float | None:
    """Milliseconds, which do not depend on where the cores are. In a fork, so that a failure costs only this figure."""
    if p50_ms * torch.get_num_threads() > _LONGEST_CALL_MS or first_call_ms > _LONGEST_FIRST_CALL_MS:
        return None
    receiver, sender = multiprocessing.Pipe()

    def time_and_send() -> None:
        torch.set_num_threads(1)
        sender.send(1000 * statistics.median(time_calls(step, 5, _ONE_THREAD_SECONDS).latencies))

    child = multiprocessing.get_context("fork").Process(target=time_and_send, name="timing on one thread")
    child.start()
    child.join(_LONGEST_WAIT_SECONDS)
    child.kill()
    return receiver.recv() if receiver.poll() else None
