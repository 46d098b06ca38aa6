"""Reads tensors from a file. numpy and safetensors are imported only for their own formats, from the user's image."""

import importlib
from pathlib import Path
from typing import Any

import torch


def is_safetensors(path: str) -> bool:
    with Path(path).open("rb") as file:
        return file.read(10)[8:] == b'{"'


def read_tensors(path: str) -> Any:
    """A tensor, or a dictionary of them."""
    if is_safetensors(path):
        return importlib.import_module("safetensors.torch").load_file(path)
    if path.endswith(".npy"):
        return torch.from_numpy(importlib.import_module("numpy").load(path))
    return torch.load(path, map_location="cpu", weights_only=True)
