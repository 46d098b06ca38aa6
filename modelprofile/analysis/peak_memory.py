"""What was allocated at the moment when memory was fullest, and by which operators."""

import numpy as np

from ..api.report import Allocation, PeakContents
from . import names
from .linking import LinkedTrace
from .nesting import NONE, pick
from .reading.columns import Allocations

_MOST_ALLOCATIONS = 10


def find_peak_contents(linked: LinkedTrace, events: Allocations) -> PeakContents | None:
    """`events` are of one device, in order of time."""
    until_peak = events[np.arange(int(events.allocated.argmax()), -1, -1)]
    last_of_address = until_peak[np.unique(until_peak.address, return_index=True)[1]]
    alive = last_of_address[(last_of_address.bytes > 0) & (last_of_address.address != 0)]
    if not len(alive):
        return None
    forest, trace = linked.operators, linked.trace
    innermost, spans = forest.innermost(alive.thread, alive.start), forest.spans
    is_backward_root = trace.named(spans, names.is_backward_root)
    # The operator that the model called, not the aten::empty inside it.
    is_operator = ~linked.is_label & ~is_backward_root
    is_outermost = is_operator & ~np.append(forest.inside(is_operator), False)[forest.parent]
    owner = pick(forest.inherited(np.where(is_outermost, spans.name, NONE)), innermost)
    in_backward = np.append(forest.inside(is_backward_root), False)[innermost]
    is_step = trace.named(spans, lambda name: name.startswith("Optimizer.step#"))
    step = pick(forest.inherited(np.where(is_step, np.arange(len(spans)), NONE)), innermost)
    # With a closure, as in Lightning, the forward and backward passes run inside the optimizer's step too.
    backward_starts = np.sort(spans.start[is_backward_root])
    backward_follows = np.searchsorted(backward_starts, pick(spans.end, step)) > np.searchsorted(
        backward_starts, alive.start
    )
    in_optimizer = (step != NONE) & ~in_backward & ~backward_follows
    kinds, counts = np.unique(np.stack([owner, alive.bytes]), axis=1, return_counts=True)
    largest = np.argsort(-kinds[1] * counts, kind="stable")[:_MOST_ALLOCATIONS]
    return PeakContents(
        activations_bytes=int(alive.bytes[~in_backward & ~in_optimizer].sum()),
        gradients_bytes=int(alive.bytes[in_backward].sum()),
        optimizer_bytes=int(alive.bytes[in_optimizer].sum()),
        largest=[
            Allocation(operator=None if name == NONE else trace.labels[name], bytes=size, count=count)
            for name, size, count in zip(*kinds[:, largest].tolist(), counts[largest].tolist(), strict=True)
        ],
    )
