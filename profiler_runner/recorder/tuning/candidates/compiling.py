"""torch.compile."""

import importlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from .change import COMPILER, Change, Subject

COMPILES_AGAIN = "The first call compiles, which takes long, and a call with new shapes may compile again."


def compile_model(model: Any, mode: str) -> Any:
    return torch.compile(model, mode=mode)


def constant_weights() -> Any:
    """Lets the compiler fold the weights, and lay them out for its kernels."""
    return importlib.import_module("torch._inductor.config").patch(freezing=True)


def changes(subject: Subject) -> Iterator[Change]:
    if subject.is_script or subject.workload.generation:
        return
    compiled = partial(Change, group="engine", note=COMPILES_AGAIN, needs=(COMPILER,), is_slow=True)
    # On a GPU the folded copy of the weights costs memory, and gains little.
    context = None if subject.is_training or subject.on_gpu else constant_weights
    yield compiled("compile", model=partial(compile_model, mode="default"), context=context)
    if subject.on_gpu and subject.is_training:
        yield compiled("compile-with-cuda-graphs", model=partial(compile_model, mode="reduce-overhead"))
