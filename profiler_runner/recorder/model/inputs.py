"""Makes the arguments that the model is called with."""

import inspect
import keyword
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ..scratch import Json
from .tensor_files import read_tensors

BATCH = -1


@dataclass
class Argument:
    name: str
    """A Python identifier."""
    by_name: bool
    description: Json | None = None
    example: Any = None
    """A value from a file, used as it is."""


class Inputs:
    def __init__(self, arguments: list[Argument], batch_size: int | None, device: torch.device) -> None:
        self.arguments, self._device = arguments, device
        shapes = [shape for argument in arguments for shape in _shapes(argument)]
        self._is_marked = any(BATCH in shape for shape in shapes)
        self._given_size = shapes[0][0] if shapes and (len(shapes[0]) >= 2 or (shapes[0] and batch_size)) else None
        self.batch_size = batch_size or (1 if self._is_marked else self._given_size or 1)

    @property
    def can_vary(self) -> bool:
        return self._is_marked or self._given_size is not None

    def make(self, batch_size: int | None = None) -> list[Any]:
        """Random values differ from call to call."""
        size = batch_size or self.batch_size
        return [
            _random(argument.description, self._resized(argument.description["shape"], size), self._device)
            if argument.description
            else tree_map_only(torch.Tensor, lambda tensor: self._repeated(tensor, size), argument.example)
            for argument in self.arguments
        ]

    def describe(self) -> str:
        def one(argument: Argument) -> str:
            dtypes = [argument.description.get("dtype", "float32")] if argument.description else _dtypes(argument)
            shapes = [self._resized(shape, self.batch_size) for shape in _shapes(argument)]
            return " ".join([argument.name, *(f"{dtype}{shape}" for dtype, shape in zip(dtypes, shapes, strict=True))])

        return ", ".join(map(one, self.arguments))

    def _resized(self, shape: list[int], size: int) -> list[int]:
        if self._is_marked:
            return [size if length == BATCH else length for length in shape]
        return [size, *shape[1:]] if shape and shape[0] == self._given_size else shape

    def _repeated(self, tensor: torch.Tensor, size: int) -> torch.Tensor:
        if tensor.dim() and tensor.shape[0] == self._given_size != size:
            tensor = tensor[torch.arange(size) % tensor.shape[0]]
        return tensor.detach().to(self._device, copy=True)


def described_arguments(descriptions: list[Json], model: Any) -> list[Argument]:
    parameters = _parameter_names(model)
    all_known = all(description.get("name") in parameters for description in descriptions)
    arguments: list[Argument] = []
    for position, description in enumerate(descriptions):
        name, by_name = description.get("name", ""), description.get("keyword", all_known)
        if not _is_free_identifier(name, arguments):
            if by_name and not all_known:
                raise ValueError(f"{name!r} cannot be the name of an argument")
            name, by_name = f"input{position}", False
        example = _read_example(description) if "file" in description else None
        arguments.append(Argument(name, by_name, description if example is None else None, example))
    return arguments


def example_arguments(positional: tuple[Any, ...], named: dict[str, Any]) -> list[Argument]:
    arguments = [Argument(f"input{position}", False, example=value) for position, value in enumerate(positional)]
    return arguments + [Argument(name, True, example=value) for name, value in named.items()]


def _is_free_identifier(name: str, taken: list[Argument]) -> bool:
    reserved = {"model", "torch", "run", *(argument.name for argument in taken)}
    return name.isidentifier() and not keyword.iskeyword(name) and name not in reserved


def _parameter_names(model: Any) -> set[str]:
    forward = getattr(model, "forward", model)
    if hasattr(forward, "schema"):  # TorchScript
        return {argument.name for argument in forward.schema.arguments}
    try:
        parameters = inspect.signature(forward).parameters.values()
    except ValueError:
        return set()
    return {each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}


def _read_example(description: Json) -> torch.Tensor:
    content = read_tensors(description["file"])
    if isinstance(content, dict):
        key = description.get("key", description.get("name"))
        if key not in content and (len(content) > 1 or "key" in description):
            raise ValueError(f"{description['file']} holds {', '.join(map(str, content))}; set key to one of them")
        content = content[key] if key in content else next(iter(content.values()))
    return torch.as_tensor(content, dtype=getattr(torch, description["dtype"]) if "dtype" in description else None)


def _tensors(argument: Argument) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(argument.example) if isinstance(leaf, torch.Tensor)]


def _shapes(argument: Argument) -> list[list[int]]:
    return (
        [argument.description["shape"]] if argument.description else [list(each.shape) for each in _tensors(argument)]
    )


def _dtypes(argument: Argument) -> list[str]:
    return [str(tensor.dtype).removeprefix("torch.") for tensor in _tensors(argument)]


def _random(description: Json, shape: list[int], device: torch.device) -> torch.Tensor:
    dtype: torch.dtype = getattr(torch, description.get("dtype", "float32"))
    is_float = dtype.is_floating_point or dtype.is_complex
    if "min" in description and is_float:
        return torch.empty(shape, dtype=dtype, device=device).uniform_(description["min"], description["max"])
    if "min" in description:
        low, high = math.ceil(description["min"]), math.floor(description["max"])
        return torch.randint(low, high + 1, shape, dtype=dtype, device=device)
    # A mask of zeros would leave the model nothing to do; other zeros index any embedding table.
    if dtype == torch.bool or "mask" in description.get("name", "").lower():
        return torch.ones(shape, dtype=dtype, device=device)
    return (torch.randn if is_float else torch.zeros)(shape, dtype=dtype, device=device)
