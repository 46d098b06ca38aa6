"""Names the script's objects and places so that the user can tell which is meant."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType

import torch

from ..contract import Place
from ..places import is_ours, place_of

_FOLDER = str(Path.cwd())


def count_weights(weights: Iterable[torch.Tensor]) -> int:
    return sum(weight.numel() for weight in weights if not torch.nn.parameter.is_lazy(weight))


def with_weights(owner: object, weights: Iterable[torch.Tensor]) -> str:
    """Such as `AdamW (11,689,512 weights)`."""
    inner = getattr(owner, "_orig_mod", owner)  # Of torch.compile.
    name = getattr(inner, "original_name", type(inner).__name__)  # Of TorchScript.
    return f"{name} ({count_weights(weights):,} weights)"


def here(function: str, file: str, line: int) -> Place:
    return place_of(function, file, line, _FOLDER)


def places(frames: Iterable[tuple[FrameType, int]]) -> Iterator[Place]:
    """Of what traceback.walk_stack gives, without our own."""
    codes = ((frame.f_code, line) for frame, line in frames)
    return (here(code.co_name, code.co_filename, line or 0) for code, line in codes if not is_ours(code.co_filename))


def users_place(frames: Iterable[tuple[FrameType, int]]) -> Place | None:
    return next((place for place in places(frames) if place.origin == "User"), None)


def weights_of(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def describe_optimizer(optimizer: torch.optim.Optimizer) -> str:
    return with_weights(optimizer, weights_of(optimizer))
