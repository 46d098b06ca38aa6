"""Arithmetic with fewer bits."""

from collections.abc import Iterator
from functools import partial

import torch

from ...float32 import float32_products
from ...model.calling import cast_floats
from .change import Change, Subject
from .packed_linear import linear_weight


def convert_weights(model: torch.nn.Module, dtype: torch.dtype) -> torch.nn.Module:
    return model.to(dtype)


def convert_products(model: torch.nn.Module, dtype: torch.dtype) -> torch.nn.Module:
    """Autocast would convert these weights anew at each call. Norms and sums stay in float32."""
    for module in model.modules():
        if isinstance(module, torch.nn.modules.conv._ConvNd) or linear_weight(module) is not None:
            module.to(dtype)
    return model


def mixed_precision(device: str, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device, dtype)


def in_precision(name: str, subject: Subject) -> Change:
    if name == "tf32":
        return Change(name, "precision", setting=partial(float32_products, precision="high"))
    dtype, note = getattr(torch, name), f"Outputs may come back as {name}."
    if subject.workload.can_convert_weights:
        steps = partial(convert_weights, dtype=dtype), partial(cast_floats, dtype=dtype)
        return Change(name, "precision", note, model=steps[0], input=steps[1])
    autocast = partial(mixed_precision, device=subject.workload.device.type, dtype=dtype)
    return Change(name, "precision", note, context=autocast)


def changes(subject: Subject) -> Iterator[Change]:
    if not subject.has_free_precision:
        return
    if subject.half_dtypes:
        # Without units for them, half precisions are emulated.
        if not subject.on_gpu and subject.workload.can_convert_weights:
            yield in_precision("float32", subject)
        if (
            subject.on_gpu
            and not subject.is_ampere
            and not subject.is_training
            and torch.bfloat16 in subject.half_dtypes
        ):
            yield in_precision("float16", subject)
        return
    # Training in float16 needs loss scaling, which is more than a few lines.
    halves = ["float16"] if subject.on_gpu and not subject.is_training else []
    halves += ["bfloat16"] if subject.is_ampere or not subject.on_gpu else []
    for name in ["tf32", *halves] if subject.is_ampere else halves:
        yield in_precision(name, subject)
    if subject.workload.can_convert_weights and not subject.is_script:
        dtype = getattr(torch, halves[0])
        yield Change(
            f"mixed-{halves[0]}",
            "precision",
            f"Outputs may come back as {halves[0]}.",
            model=partial(convert_products, dtype=dtype),
            context=partial(mixed_precision, device=subject.workload.device.type, dtype=dtype),
        )
