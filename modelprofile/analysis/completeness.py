"""Whether a trace lacks GPU work that was done."""

import numpy as np

from . import names
from .activity import loader_waits
from .intervals import Intervals
from .linking import LinkedTrace
from .nesting import NONE
from .reading.columns import CPU_DEVICE

_TOLERATED_SHARE = 0.05


def describe_missing_kernels(linked: LinkedTrace) -> str | None:
    """The evidence, as the start of a sentence."""
    return _unanswered_launches(linked) or (_silent_operators(linked) if linked.on_gpu else _signs_of_gpu(linked))


def _unanswered_launches(linked: LinkedTrace) -> str | None:
    calls, trace = linked.calls, linked.trace
    expected = trace.named(calls, names.is_kernel_launch)
    # While a CUDA graph is captured, launches run nothing.
    marks = np.sort(calls.start[trace.named(calls, names.is_capture_mark)])
    expected &= np.searchsorted(marks, calls.start) % 2 == 0
    answered = np.zeros(len(calls) + 1, bool)
    answered[linked.launch] = True
    unanswered = np.flatnonzero(expected & ~answered[:-1])
    if len(unanswered) <= _TOLERATED_SHARE * np.count_nonzero(expected):
        return None
    # A driver launch made inside a runtime launch shares its kernel.
    shared = Intervals.of(calls, answered[:-1]).within(calls.start[unanswered], calls.end[unanswered]) > 0
    shared |= np.isin(calls.correlation[unanswered], linked.gpu.correlation[linked.gpu.correlation >= 0])
    lost, launches = np.count_nonzero(~shared), np.count_nonzero(expected)
    if lost <= _TOLERATED_SHARE * launches:
        return None
    return f"{lost:,} of {launches:,} launches have no kernel in the trace"


def _signs_of_gpu(linked: LinkedTrace) -> str | None:
    trace, spans = linked.trace, linked.operators.spans
    if trace.unknown_events:
        return "The device's events are of a kind that cannot be read"
    on_gpu = trace.named(spans, names.needs_gpu) | trace.named(spans, lambda name: name.startswith("triton_"))
    if len(rows := np.flatnonzero(on_gpu & ~linked.is_compiling)):
        return f"{trace.labels[spans.name[rows[0]]][:80]} runs on a GPU, but the trace has no kernel"
    if np.any(trace.tables.allocations.track != CPU_DEVICE):
        return "Tensors were made on a GPU, but the trace has no kernel"
    return None


def _silent_operators(linked: LinkedTrace) -> str | None:
    """When Kineto's buffers are full it drops launches and kernels together, while operators go on being recorded."""
    spans, count = linked.operators.spans, len(linked.trace.labels)
    launched = linked.launched_at[linked.launched_at != NONE]
    if not len(launched):
        return None
    # Silences that reach a cycle's end or hold a whole step; any other may be work on the CPU.
    launched = np.sort(launched)
    ends = np.array([source.end for source in linked.trace.sources])
    first, last = (np.searchsorted(launched, edge) for edge in (linked.steps.start, linked.steps.end))
    after = np.searchsorted(launched, np.append(ends, linked.steps.start[first == last]), side="right")
    starts = np.append(NONE, launched)[after] + 1
    silences = Intervals.covering(starts, np.append(ends, linked.steps.end[first == last]))
    is_silent = silences.contains(spans.start) & linked.counted & ~linked.operators.inside(loader_waits(linked))
    # Calls that go on, such as copies, show that the recording did too. The profiler's own last wait does not.
    if np.count_nonzero(is_silent) < 2 or np.count_nonzero(silences.contains(linked.calls.start)) > 0.5 * len(launched):
        return None

    launches = np.zeros(len(spans) + 1, bool)
    launches[linked.gpu_owner] = True
    launching = np.bincount(spans.name[launches[:-1]], minlength=count)
    always_launches = launching >= np.maximum(0.9 * np.bincount(spans.name[~is_silent], minlength=count), 1)
    silent = np.bincount(spans.name[is_silent], minlength=count) * always_launches
    # They must look like the model's work, not like a little arithmetic on its results.
    is_typical = launching[silent > 0].sum() >= 0.3 * launching.sum()
    if silent.sum() < max(2, _TOLERATED_SHARE * launching.sum()) or not is_typical:
        return None
    return (
        f"The GPU's records stop part-way, as when the profiler's buffers are full: {silent.sum():,} calls of "
        "operators that otherwise launch kernels have none"
    )
