"""A model in a file, whose format is told from its content."""

import importlib
import importlib.util
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

import torch

from ..failure import RecordingError, failing_as
from .tensor_files import is_safetensors

_EXPORTED = re.compile(r"(^|/)(serialized_exported_program|models/[^/]+)\.json$")
_WRITER = re.compile(rb'"torch_version": ?"([^"]+)"')


def load_saved(path: str, device: torch.device) -> tuple[Any, tuple[tuple[Any, ...], dict[str, Any]] | None]:
    """The model and, where the file has them, example arguments."""
    with failing_as("ModelLoadFailed", f"{path} cannot be read", "Copy the file again."):
        members = zipfile.ZipFile(path).namelist() if zipfile.is_zipfile(path) else []
    exported = next(filter(_EXPORTED.search, members), None)
    failed = f"torch {torch.__version__} could not load {path}{_origin(path, members, exported)}"
    same_version = "Set an image with the torch that wrote it, or save it again with this one."
    if exported:
        with failing_as("ModelLoadFailed", failed, same_version), Path(path).open("rb") as file:
            program = torch.export.load(file)
            # torch 2.4 lacks the pass; there, moving the weights afterwards has to do.
            if _is_elsewhere(program, device) and importlib.util.find_spec("torch.export.passes"):
                program = importlib.import_module("torch.export.passes").move_to_device_pass(program, str(device))
            return program.module(), program.example_inputs
    if any(member.endswith("/constants.pkl") for member in members):
        with failing_as("ModelLoadFailed", failed, same_version):
            return torch.jit.load(path, map_location=device), None

    sys.path.append(str(Path(path).parent))  # A pickle names its classes' modules, which often lie beside it.
    remedy = (
        "model.path takes a file from torch.jit.save, torch.export.save or torch.save(model); the last needs the "
        "model's own code beside it or in the image."
    )
    with failing_as("ModelLoadFailed", failed, remedy):
        model = {} if is_safetensors(path) else torch.load(path, map_location=device, weights_only=False)
    if not callable(model):
        raise RecordingError(
            "ModelLoadFailed",
            f"{path} holds weights but no model. Set model.factory to code that builds the model, and model.weights "
            "to this file.",
        )
    return model, None


def _is_elsewhere(program: Any, device: torch.device) -> bool:
    tensors = (*program.state_dict.values(), *(node.meta.get("val") for node in program.graph.nodes))
    return any(isinstance(tensor, torch.Tensor) and tensor.device != device for tensor in tensors)


def _origin(path: str, members: list[str], exported: str | None) -> str:
    """Only an exported program says which torch wrote it; the others give the version of their format."""
    if not members:
        return ""
    with zipfile.ZipFile(path) as archive:
        if exported and (writer := _WRITER.search(archive.read(exported))):
            return f", which torch {writer[1].decode()} wrote"
        version = next((member for member in members if member.endswith("/version")), None)
        return f", which is in file format {archive.read(version).decode().strip()}" if version else ""
