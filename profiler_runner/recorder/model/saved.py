"""A model in a file, whose format is told from its content."""

import importlib
import importlib.util
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

import torch

from ..contract import Reason
from ..failure import RecordingError, failing_as
from .tensor_files import is_safetensors

_EXPORTED = re.compile(r"(^|/)(serialized_exported_program|models/[^/]+)\.json$")
_ON_GPU = re.compile(rb'"type": ?"cuda"')
_OTHER_FORMATS = {
    # A protobuf that begins with a small ir_version, and goes on with its producer, its graph or an opset.
    rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]": "an ONNX model",
    rb"....ORTM": "an ONNX Runtime model",
    rb"....TFL3": "a TensorFlow Lite model",
    rb"GGUF": "a GGUF model",
    rb"\x89HDF": "an HDF5 file, such as a Keras model",
    rb"ftrt|ptrt": "a TensorRT engine",
}
_WRITER = re.compile(rb'"torch_version": ?"([^"]+)"')


def load_saved(path: str, device: torch.device) -> tuple[Any, tuple[tuple[Any, ...], dict[str, Any]] | None]:
    """The model and, where the file has them, example arguments."""
    with failing_as(Reason.MODEL_LOAD_FAILED, f"{path} cannot be read", "Copy the file again."):
        members = zipfile.ZipFile(path).namelist() if zipfile.is_zipfile(path) else []
    exported = next(filter(_EXPORTED.search, members), None)
    failed = f"torch {torch.__version__} could not load {path}{_origin(path, members, exported)}"
    same_version = "Set an image with the torch that wrote it, or save it again with this one."
    if exported:
        if device.type != "cuda" and _ON_GPU.search(zipfile.ZipFile(path).read(exported)):
            raise RecordingError(
                Reason.MODEL_LOAD_FAILED,
                f"{path} was exported on a GPU, and torch loads it only where there is one. Run it with gpus: 1 on a "
                "machine with a GPU, or export it again on the CPU.",
            )
        with failing_as(Reason.MODEL_LOAD_FAILED, failed, same_version), Path(path).open("rb") as file:
            program = torch.export.load(file)
            # torch 2.4 lacks the pass; there, moving the weights afterwards has to do.
            if _is_elsewhere(program, device) and importlib.util.find_spec("torch.export.passes"):
                program = importlib.import_module("torch.export.passes").move_to_device_pass(program, str(device))
            return program.module(), program.example_inputs
    if any(member.endswith("/constants.pkl") for member in members):
        with failing_as(Reason.MODEL_LOAD_FAILED, failed, same_version):
            from torch.jit._serialization import load  # torch 2.16 has no public name for it.

            return move_device_constants(load(path, map_location=device), device), None
    if other := _other_format(path, members):
        raise RecordingError(
            Reason.MODEL_LOAD_FAILED,
            f"{path} is {other}, and only PyTorch models can be profiled. Give the model that it was made from, as a "
            "file from torch.export.save or through model.factory.",
        )

    sys.path.append(str(Path(path).parent))  # A pickle names its classes' modules, which often lie beside it.
    remedy = (
        "model.path takes a file from torch.jit.save, torch.export.save or torch.save(model); the last needs the "
        "model's own code beside it or in the image."
    )
    with failing_as(Reason.MODEL_LOAD_FAILED, failed, remedy):
        model = {} if is_safetensors(path) else torch.load(path, map_location=device, weights_only=False)
    if not callable(model):
        raise RecordingError(
            Reason.MODEL_LOAD_FAILED,
            f"{path} holds weights but no model. Set model.factory to code that builds the model, and model.weights "
            "to this file.",
        )
    return model, None


def move_device_constants(model: Any, device: torch.device) -> Any:
    """torch.jit.trace writes the device that it ran on into the graph, where map_location does not reach."""
    graphs = [module._c._get_method(name).graph for module in model.modules() for name in module._c._method_names()]
    constants = [node for graph in graphs for node in graph.findAllNodes("prim::Constant")]
    devices = [node for node in constants if node.output().type().kind() == "DeviceObjType"]
    # A model that names several devices means them.
    if len({torch.device(node.s("value")).type for node in devices}) == 1:
        for node in devices:
            node.s_("value", str(device))
    return model


def _other_format(path: str, members: list[str]) -> str | None:
    if "model.weights.h5" in members:
        return "a Keras model"
    with Path(path).open("rb") as file:
        start = file.read(64)
    return next((name for signature, name in _OTHER_FORMATS.items() if re.match(signature, start, re.DOTALL)), None)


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
