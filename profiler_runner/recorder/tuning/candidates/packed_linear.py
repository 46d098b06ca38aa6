"""oneDNN's products with weights laid out in advance. torch's usual ones are far slower on some processors."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from .change import Change, Subject


def pack_linear_layers(model: torch.nn.Module) -> torch.nn.Module:
    def multiply(values: torch.Tensor, weight: torch.Tensor, bias: Any) -> torch.Tensor:
        product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")
        return product

    for module in model.modules():
        if (weight := linear_weight(module)) is not None:
            packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), 32)
            vars(module)["forward"] = partial(multiply, weight=packed, bias=module.bias)
    return model


def linear_weight(module: torch.nn.Module) -> torch.Tensor | None:
    if type(module) is torch.nn.Linear:
        return module.weight
    # The linear layer of GPT-2 and its kin.
    is_transposed = type(module).__name__ == "Conv1D" and type(module).__module__.startswith("transformers.")
    return module.get_parameter("weight").t() if is_transposed else None


def has_linear_layers_on_a_cpu(subject: Subject) -> bool:
    can_change = subject.workload.can_convert_weights and not subject.on_gpu
    return can_change and any(linear_weight(module) is not None for module in subject.model.modules())


def changes(subject: Subject) -> Iterator[Change]:
    if torch.backends.mkldnn.is_available() and has_linear_layers_on_a_cpu(subject):
        yield Change(
            "packed-linear",
            "engine",
            "It holds a second copy of the linear layers' weights.",
            keeps=("fused-attention", "float32", "bfloat16", "channels-last"),
            model=pack_linear_layers,
        )
