"""Floating-point operations of matrix products, convolutions and attention, from their recorded inputs."""

import json
from collections.abc import Callable
from math import prod
from typing import Any

from .reading.columns import INPUTS_SEPARATOR

Dims = list[list[int]]
Counter = Callable[[Dims, list[str]], float]


def _product(left: int) -> Counter:
    return lambda dims, _: 2 * prod(dims[left]) * dims[left + 1][-1]


def _convolution(dims: Dims, values: list[str]) -> float:
    (batch, _, *sizes), weight = dims[0], dims[1]
    stride, padding, dilation = (_per_dimension(json.loads(value), len(sizes)) for value in values[3:6])
    if values[6] != "True":  # A transposed convolution applies its weights once for each input position.
        sizes = [
            (size + 2 * pad - spread * (kernel - 1) - 1) // step + 1
            for size, kernel, step, pad, spread in zip(sizes, weight[2:], stride, padding, dilation, strict=True)
        ]
    return 2 * batch * prod(sizes) * prod(weight)


def _convolution_backward(dims: Dims, values: list[str]) -> float:
    positions = dims[1] if values[7] == "True" else dims[0]
    gradients = values[10].strip("[]").split(", ")[:2].count("True")
    return 2 * gradients * positions[0] * prod(positions[2:]) * prod(dims[2])


def _attention(query: int, causal: int) -> Counter:
    def count(dims: Dims, values: list[str]) -> float:
        (*heads, queries, width), keys, value_width = dims[query], dims[query + 1][-2], dims[query + 2][-1]
        pairs = float(queries * keys)
        if {"True": True, "False": False}[values[causal]]:
            seen = min(queries, keys)
            pairs = seen * seen / 2 + (queries - seen) * keys
        # Backward takes four products, and recomputes the scores in a fifth.
        return 2 * prod(heads) * pairs * (3 * width + 2 * value_width if query else width + value_width)

    return count


def _per_dimension(values: list[int], dimensions: int) -> list[int]:
    return values * dimensions if len(values) == 1 else values


# Only one operator of each chain of wrappers, so that nothing counts twice.
COUNTERS: dict[str, Counter] = {
    "aten::mm": _product(0),
    "aten::bmm": _product(0),
    "aten::_scaled_mm": _product(0),
    "aten::addmm": _product(1),
    "aten::baddbmm": _product(1),
    "aten::_addmm_activation": _product(1),
    "aten::_convolution": _convolution,
    "aten::convolution_backward": _convolution_backward,
    "aten::_scaled_dot_product_flash_attention": _attention(0, causal=4),
    "aten::_scaled_dot_product_flash_attention_for_cpu": _attention(0, causal=4),
    "aten::_scaled_dot_product_efficient_attention": _attention(0, causal=6),
    "aten::_scaled_dot_product_cudnn_attention": _attention(0, causal=6),
    "aten::_scaled_dot_product_flash_attention_backward": _attention(1, causal=11),
    "aten::_scaled_dot_product_flash_attention_for_cpu_backward": _attention(1, causal=7),
    "aten::_scaled_dot_product_efficient_attention_backward": _attention(1, causal=11),
    "aten::_scaled_dot_product_cudnn_attention_backward": _attention(1, causal=14),
}


def parse_inputs(inputs: bytes) -> list[list[Any]]:
    """Dimensions, types and values; each is empty where the trace lacks it."""
    parts = [json.loads(part) for part in inputs.split(INPUTS_SEPARATOR)]
    return [part if isinstance(part, list) else [] for part in [*parts, None][:3]]


def count_flops(operator: str, inputs: bytes) -> float:
    """0 where the trace does not hold enough to tell."""
    dims, _, values = parse_inputs(inputs)
    try:
        return max(0.0, float(COUNTERS[operator](dims, values)))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        return 0.0
