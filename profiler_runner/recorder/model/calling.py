"""Calls the model as the spec says."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from .workload import Workload


def cast_floats(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, torch.Tensor):
        return value.to(dtype) if value.is_floating_point() else value
    return tree_map_only(torch.Tensor, lambda tensor: cast_floats(tensor, dtype), value)


def make_run(workload: Workload, model: Any) -> Callable[..., Any]:
    """A function of the inputs in order. `model` is the workload's, or a wrapper of it."""
    names = [each.name if each.by_name else None for each in workload.inputs.arguments]
    precision = workload.settings.precision

    def run(*inputs: Any, **options: Any) -> Any:
        positional = [value for name, value in zip(names, inputs, strict=True) if not name]
        named = {name: value for name, value in zip(names, inputs, strict=True) if name}
        return (model.generate if workload.generation else model)(
            *positional, **named, **workload.generation, **options
        )

    if precision == "tf32":
        torch.set_float32_matmul_precision("high")
    if precision in (None, "tf32"):
        return run if any(names) or workload.generation else model
    dtype = getattr(torch, precision)
    if workload.can_convert_weights:
        return lambda *inputs, **options: run(*(cast_floats(each, dtype) for each in inputs), **options)
    mixed: Callable[..., Any] = torch.autocast(workload.device.type, dtype)(run)
    return mixed
