"""Loads the model."""

import importlib
import importlib.util
import sys
import warnings
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .failure import failing_as
from .scratch import Plan

Model = Callable[..., Any]


def load_model(plan: Plan, device: torch.device) -> Model:
    if plan.path:
        remedy = "model.path needs a file from torch.jit.save; for other models use model.factory."
        with failing_as("ModelLoadFailed", f"torch {torch.__version__} could not load {plan.path}", remedy):
            return _load_torchscript(plan.path, device)
    remedy = "Correct model.factory or model.kwargs, or set an image that has what the code imports."
    with failing_as("ModelLoadFailed", f"The factory {plan.factory} failed", remedy):
        return _call_factory(plan, device)


def _load_torchscript(path: str, device: torch.device) -> Model:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*torch.jit.load.*")
        model: Model = torch.jit.load(path, map_location=device).eval()
    return model


def _call_factory(plan: Plan, device: torch.device) -> Model:
    source, _, attribute = str(plan.factory).rpartition(":")
    sys.path.insert(0, plan.base)
    module = _import_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
    factory: Any = reduce(getattr, attribute.split("."), module)
    model: Model = factory(**plan.kwargs)
    if not callable(model):
        raise TypeError(f"it returned {type(model).__name__}, which is not a model")
    return model.to(device).eval() if isinstance(model, torch.nn.Module) else model


def _import_file(path: Path) -> ModuleType:
    sys.path.insert(0, str(path.parent))
    # A file such as code.py or json.py must not displace the module that torch already uses.
    name = f"_factory_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
