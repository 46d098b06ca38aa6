"""What a change is made of, and what it may know of the model."""

import importlib.util
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from ...model.workload import Workload
from ..messages import Group

COMPILER = "a C++ compiler"
Step = Callable[..., Any]
"""A function of this package, or a functools.partial of one. Its source is copied, so it may not use ours."""


@dataclass(frozen=True)
class ModelFile:
    name: str
    write: Step
    """Takes a module of tensors, example tensors and a path."""
    read: Step
    """Takes that path, and gives a function from tensors to a list of tensors."""


@dataclass(frozen=True)
class Change:
    name: str
    group: Group
    note: str = ""
    """What its user has to know; it goes into the docstring of tuned.py."""
    needs: tuple[str, ...] = ()
    """Libraries besides torch, and COMPILER."""
    keeps: tuple[str, ...] | None = None
    """The only other changes that it can be combined with; any when None."""
    includes: tuple[str, ...] = ()
    """Changes that it always comes with, where they apply."""
    is_slow: bool = False
    """It can take minutes to compile."""
    is_lossy: bool = False
    """Its error depends so much on the data that only real inputs can vouch for it."""
    model: Step | None = None
    """Takes the model, and gives the changed one."""
    input: Step | None = None
    """The same for each argument."""
    context: Step | None = None
    """Encloses the forward pass."""
    setting: Step | None = None
    """Encloses a whole step with a switch of the process, and puts the switch back."""
    wrapper: Step | None = None
    """Takes the function that runs the model, and example inputs; gives a faster one."""
    file: ModelFile | None = None

    @property
    def missing(self) -> list[str]:
        return [need for need in self.needs if not _is_installed(need)]


def _is_installed(need: str) -> bool:
    return bool(shutil.which("g++") or shutil.which("c++") if need == COMPILER else importlib.util.find_spec(need))


class Subject:
    def __init__(self, workload: Workload) -> None:
        self.workload, self.model = workload, workload.model
        self.on_gpu, self.is_training = workload.device.type == "cuda", workload.is_training
        self.is_module = isinstance(self.model, torch.nn.Module)
        self.is_script = isinstance(self.model, torch.jit.ScriptModule)
        self.is_one_inference = not self.is_training and not workload.generation
        self.weights = list(self.model.parameters()) if self.is_module else []
        self.half_dtypes = {each.dtype for each in self.weights} & {torch.bfloat16, torch.float16}
        self.has_free_precision = workload.settings.precision is None
        self.is_ampere = self.on_gpu and torch.cuda.get_device_capability()[0] >= 8

    @cached_property
    def can_export(self) -> bool:
        # The exporters of older versions take other arguments.
        return self.is_one_inference and self.is_module and torch.__version__ >= "2.6"
