"""Weights in 16 bits with arithmetic in 32, on any x86 CPU. Generating a token mostly waits for the weights."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from .change import Change, Subject
from .packed_linear import has_linear_layers_on_a_cpu, linear_weight


def halve_linear_weights(model: torch.nn.Module) -> torch.nn.Module:
    def multiply(values: torch.Tensor, packed: Any) -> torch.Tensor:
        product: torch.Tensor = torch.ops.quantized.linear_dynamic_fp16(values, packed)
        return product

    for module in model.modules():
        if (weight := linear_weight(module)) is not None:
            packed = torch.ops.quantized.linear_prepack_fp16(weight.detach().contiguous(), module.bias)
            vars(module)["forward"] = partial(multiply, packed=packed)
    return model


def changes(subject: Subject) -> Iterator[Change]:
    has_kernels = torch.backends.quantized.engine in ("x86", "fbgemm")
    if has_kernels and subject.has_free_precision and has_linear_layers_on_a_cpu(subject):
        yield Change(
            "float16-weights",
            "engine",
            "It holds a second copy of the linear layers' weights, at half the size.",
            keeps=("fused-attention", "channels-last"),
            includes=("float32",),
            model=halve_linear_weights,
        )
