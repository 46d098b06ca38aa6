"""For changes that fix the inputs' shapes. These functions are copied into tuned.py."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import keystr, tree_flatten, tree_flatten_with_path, tree_unflatten


def describe_inputs(inputs: list[Any]) -> dict[str, str]:
    return {keystr(path): describe_value(value) for path, value in tree_flatten_with_path(inputs)[0]}


def describe_value(value: Any) -> str:
    is_tensor = isinstance(value, torch.Tensor)
    return f"{value.dtype}{list(value.shape)} on {value.device.type}" if is_tensor else repr(value)


def checked_tensors(inputs: list[Any], expected: dict[str, str]) -> list[torch.Tensor]:
    """In the order of `expected`. Other inputs would give wrong outputs, or a crash, and no error."""
    values = {keystr(path): value for path, value in tree_flatten_with_path(inputs)[0]}
    if (given := {name: describe_value(value) for name, value in values.items()}) != expected:
        raise ValueError(f"This was tuned for the inputs {expected}, not {given}.")
    return [values[name].contiguous() for name in expected if isinstance(values[name], torch.Tensor)]


def as_module_of_tensors(
    model: torch.nn.Module, run: Callable[..., Any], inputs: list[Any]
) -> tuple[torch.nn.Module, tuple[torch.Tensor, ...]]:
    """What exporters take: a module whose arguments are all tensors, and examples of those."""
    values, structure = tree_flatten(inputs)

    class Flattened(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model, self.training = model, False

        def forward(self, *tensors: torch.Tensor) -> Any:
            given = iter(tensors)
            return run(*tree_unflatten([next(given) if torch.is_tensor(each) else each for each in values], structure))

    return Flattened(), tuple(each.contiguous() for each in values if torch.is_tensor(each))
