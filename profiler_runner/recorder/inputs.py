"""Makes the tensors that the model is called with."""

from typing import Any

import torch


def make_input(description: dict[str, Any], device: torch.device) -> torch.Tensor:
    dtype: torch.dtype = getattr(torch, description["dtype"])
    if dtype.is_floating_point or dtype.is_complex:
        return torch.randn(description["shape"], dtype=dtype, device=device)
    # Zero indexes any embedding table, but a mask of zeros would leave the model nothing to do.
    is_mask = dtype == torch.bool or "mask" in description.get("name", "").lower()
    return torch.full(description["shape"], int(is_mask), dtype=dtype, device=device)


def batch_size(inputs: list[torch.Tensor]) -> int:
    return inputs[0].shape[0] if inputs[0].dim() >= 2 else 1


def describe_inputs(descriptions: list[dict[str, Any]]) -> str:
    return ", ".join(f"{each.get('name', '')} {each['dtype']}{each['shape']}".strip() for each in descriptions)
