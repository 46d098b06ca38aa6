"""torch's own products of 8-bit integers, on a CPU."""

from collections.abc import Iterator
from typing import Any

import torch

from .change import Change, Subject


def quantize_linear_layers(model: torch.nn.Module) -> Any:
    from torch.ao.quantization import per_channel_dynamic_qconfig, quantize_dynamic

    return quantize_dynamic(model, {torch.nn.Linear: per_channel_dynamic_qconfig}, inplace=True)


def changes(subject: Subject) -> Iterator[Change]:
    can_change = subject.workload.can_convert_weights and subject.has_free_precision and not subject.on_gpu
    if can_change and any(type(module) is torch.nn.Linear for module in subject.model.modules()):
        yield Change(
            "int8",
            "engine",
            keeps=("fused-attention", "channels-last"),
            includes=("float32",),
            is_lossy=True,
            model=quantize_linear_layers,
        )
