"""A model that the user's own code builds."""

import importlib
import importlib.util
import sys
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from ..contract import Model, Reason
from ..failure import failing_as
from .tensor_files import read_tensors

# Training wrappers put these before every key.
_WRAPPER_PREFIXES = ("module.", "_orig_mod.", "model.")


def call_factory(settings: Model) -> Any:
    source, _, attribute = str(settings.factory).rpartition(":")
    remedy = "Correct model.factory or model.kwargs, or set an image that has what the code imports."
    with failing_as(Reason.MODEL_LOAD_FAILED, f"The factory {settings.factory} failed", remedy):
        module = _import_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
        factory: Any = reduce(getattr, attribute.split("."), module)
        model = factory(**settings.kwargs or {})
        if not callable(model):
            raise TypeError(f"it returned {type(model).__name__}, which is not a model")
    if settings.weights:
        remedy = "model.weights needs this model's state dict, from torch.save or as safetensors."
        with failing_as(Reason.MODEL_LOAD_FAILED, f"{settings.weights} does not fit the factory's model", remedy):
            model.load_state_dict(_state_dict(read_tensors(settings.weights), set(model.state_dict())))
    return model


def _state_dict(saved: Any, expected: set[str]) -> Any:
    for key in ("state_dict", "model_state_dict", "model"):  # Where checkpoints usually keep it.
        if isinstance(saved.get(key), dict):
            saved = saved[key]
    for prefix in _WRAPPER_PREFIXES:
        if not expected & set(saved):
            saved = {key.removeprefix(prefix): value for key, value in saved.items()}
    return saved


def _import_file(path: Path) -> ModuleType:
    sys.path.insert(0, str(path.parent))
    # A file such as code.py or json.py must not displace the module that torch already uses.
    name = f"_factory_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
