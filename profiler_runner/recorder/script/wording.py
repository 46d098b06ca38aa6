"""Names the script's objects so that the user can tell which is meant."""

from collections.abc import Iterable

import torch


def count_weights(weights: Iterable[torch.Tensor]) -> int:
    return sum(weight.numel() for weight in weights if not torch.nn.parameter.is_lazy(weight))


def with_weights(owner: object, weights: Iterable[torch.Tensor]) -> str:
    """Such as `AdamW (11,689,512 weights)`."""
    inner = getattr(owner, "_orig_mod", owner)  # Of torch.compile.
    name = getattr(inner, "original_name", type(inner).__name__)  # Of TorchScript.
    return f"{name} ({count_weights(weights):,} weights)"
