"""Fused attention for Transformers models."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from .change import Change, Subject


def set_attention(model: torch.nn.Module, kind: str) -> torch.nn.Module:
    for part in transformers_in(model):
        part.set_attn_implementation(kind)
    return model


def transformers_in(module: torch.nn.Module) -> list[Any]:
    """The outermost Transformers models, which pass a setting on to their parts."""
    if hasattr(module, "set_attn_implementation"):
        return [module]
    return [part for child in module.children() for part in transformers_in(child)]


def changes(subject: Subject) -> Iterator[Change]:
    parts = transformers_in(subject.model) if subject.is_module else []
    used = {part.config._attn_implementation for part in parts}
    if "eager" in used and all(part._supports_sdpa for part in parts):
        yield Change("fused-attention", "attention", model=partial(set_attention, kind="sdpa"))
    # It has kernels for half precisions only.
    can_flash = subject.is_ampere and subject.half_dtypes and all(part._supports_flash_attn for part in parts)
    if can_flash and used & {"eager", "sdpa"}:
        flash = partial(set_attention, kind="flash_attention_2")
        yield Change("flash-attention", "attention", needs=("flash_attn",), model=flash)
