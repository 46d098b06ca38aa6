"""The compiler of torch.compile, run ahead of time. What it writes runs without Python between the operators."""

import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from .change import COMPILER, Change, ModelFile, Subject
from .compiling import constant_weights

_KEEPS = ("fused-attention", "float32", "float16", "bfloat16", "mixed-float16", "mixed-bfloat16", "channels-last")


def write_package(module: torch.nn.Module, tensors: tuple[torch.Tensor, ...], path: Path) -> None:
    program = torch.export.export(module, tensors, strict=False)
    with constant_weights():
        importlib.import_module("torch._inductor").aoti_compile_and_package(program, package_path=str(path))


def read_package(path: Path) -> Any:
    return importlib.import_module("torch._inductor").aoti_load_package(str(path))


def changes(subject: Subject) -> Iterator[Change]:
    if subject.can_export and not subject.is_script:
        yield Change(
            "aot-inductor",
            "engine",
            "The model file is machine code, for this version of torch and this kind of processor or GPU.",
            needs=(COMPILER,),
            keeps=_KEEPS,
            is_slow=True,
            file=ModelFile("model.pt2", write_package, read_package),
        )
