"""The optimisers of TorchScript. torch 2.16 has no public names for them."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from .change import Change, Subject


def freeze_script(model: torch.jit.ScriptModule) -> Any:
    from torch.jit._freeze import freeze

    return freeze(model)


def optimize_script(model: torch.jit.ScriptModule) -> Any:
    from torch.jit._freeze import optimize_for_inference

    return optimize_for_inference(model)


def fuse_with_onednn(run: Callable[..., Any], inputs: list[Any]) -> Callable[..., Any]:
    """A script is fused in its first calls. Left on, the switch would corrupt the outputs of unfrozen scripts."""
    before = torch.jit.onednn_fusion_enabled()
    torch.jit.enable_onednn_fusion(True)
    try:
        for _ in range(3):
            run(*inputs)
    finally:
        torch.jit.enable_onednn_fusion(before)
    return run


def changes(subject: Subject) -> Iterator[Change]:
    if subject.is_script and not subject.is_training:
        yield Change("freeze", "engine", model=freeze_script)
        yield Change("optimize-for-inference", "engine", model=optimize_script)
        if not subject.on_gpu:
            note = "Only inputs of the examples' shapes are fused. Run no other TorchScript model while load() works."
            yield Change("onednn-fusion", "engine", note, model=freeze_script, wrapper=fuse_with_onednn)
