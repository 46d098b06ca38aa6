"""Finds the work of an operator's call from its name and recorded arguments."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

from .. import names
from ..reading.arguments import dtype_of, parse_arguments
from .matrix_models import MATRIX_MODELS
from .memory_models import MEMORY_MODELS, inductor_kernel
from .work import INCOMPLETE, Model, Work

_MODELS = {f"aten::{name}": model for name, model in (MATRIX_MODELS | MEMORY_MODELS).items()}
_LIST = "TensorList"
_MOST_BYTES = 1 << 50


def model_of(operator: str) -> Model | None:
    if names.is_inductor_kernel(operator) and not operator.startswith("triton_tem"):
        return partial(inductor_kernel, operator)
    return _MODELS.get(operator)


def count_all(calls: Sequence[tuple[str, bytes]]) -> list[Work | None]:
    """torch records no dtype for a list of tensors, so it is taken from other calls with tensors of those shapes."""
    types: defaultdict[str, set[str]] = defaultdict(set)
    if any(_LIST.encode() in inputs for _, inputs in calls):
        for _, inputs in calls:
            for shape, spelling in _shapes(inputs, in_lists=False):
                types[shape].add(spelling)

    def list_type(inputs: bytes) -> str | None:
        if _LIST.encode() not in inputs:
            return None
        found = set[str]().union(*(types[shape] for shape, _ in _shapes(inputs, in_lists=True)))
        return found.pop() if len(found) == 1 else None

    return [count_work(operator, inputs, list_type(inputs)) for operator, inputs in calls]


@lru_cache(1 << 14)
def count_work(operator: str, inputs: bytes, list_type: str | None = None) -> Work | None:
    """None where the trace does not hold enough to tell."""
    model = model_of(operator)
    assert model
    try:
        work = model([replace(it, type=list_type) if it.type == _LIST else it for it in parse_arguments(inputs)])
        sizes = (work.flops / 1e6, work.elements, work.written, *work.reads)
        return work if work.bytes and all(0 <= size < _MOST_BYTES for size in sizes) else None
    except INCOMPLETE:
        return None


@lru_cache(1 << 14)
def _shapes(inputs: bytes, *, in_lists: bool) -> list[tuple[str, str]]:
    arguments = [each for each in parse_arguments(inputs) if each.dims and isinstance(each.dims, list)]
    if in_lists:
        return [(str(dims), _LIST) for each in arguments if each.type == _LIST for dims in each.dims]
    return [(str(each.dims), each.type) for each in arguments if dtype_of(each.type)]
