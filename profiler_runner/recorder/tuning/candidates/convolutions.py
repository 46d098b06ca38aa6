"""The memory layout and the algorithms of convolutions."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from .change import Change, Subject


def channels_last_weights(model: Any) -> Any:
    return model.to(memory_format=torch.channels_last)


def channels_last_images(value: Any) -> Any:
    is_image = isinstance(value, torch.Tensor) and value.dim() == 4 and value.is_floating_point()
    return value.to(memory_format=torch.channels_last) if is_image else value


@contextlib.contextmanager
def cudnn_autotuning() -> Iterator[None]:
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


def changes(subject: Subject) -> Iterator[Change]:
    if any(weight.dim() == 4 for weight in subject.weights):
        yield Change("channels-last", "layout", model=channels_last_weights, input=channels_last_images)
        if subject.on_gpu:
            note = "The first call with each new shape is slow."
            yield Change("cudnn-autotune", "cudnn", note, setting=cudnn_autotuning)
