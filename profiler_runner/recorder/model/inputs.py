"""Makes the values that the model is called with."""

import math
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from ..contract import Input
from .arguments import Argument

BATCH = -1


class Inputs:
    def __init__(self, arguments: list[Argument], batch_size: int | None, device: torch.device | None) -> None:
        """Without a device, real tensors stay where they are."""
        self.arguments, self._device = arguments, device
        shapes = [_shapes(argument.value) for argument in arguments]
        self._is_marked = any(BATCH in shape for each in shapes for shape in each)
        # As detectors take their images: a list with an entry for each sample.
        self._is_list = not self._is_marked and bool(arguments) and arguments[0].is_described_list
        first = max(next(filter(None, shapes), [[]]), key=len)
        self._given_size = first[0] if len(first) >= 2 or (first and batch_size) else None
        if self._is_list:
            self._given_size = len(arguments[0].value)
        self.batch_size = batch_size or (1 if self._is_marked else self._given_size or 1)

    @property
    def can_vary(self) -> bool:
        return self._is_marked or self._given_size is not None

    @property
    def real_samples(self) -> int:
        """How many the user's files hold; 0 when any input is random, or an exported program's example."""
        leaves = [leaf for argument in self.arguments for leaf in _tensors(argument.value)]
        is_random = any(isinstance(leaf, Input) and _is_random(leaf) for leaf in leaves)
        if is_random or not any(argument.is_from_file for argument in self.arguments):
            return 0
        return self.batch_size if self._is_marked else self._given_size or 1

    def make(self, batch_size: int | None = None, first_sample: int = 0) -> list[Any]:
        """Random values differ from call to call. Real samples start again from the first when they run out."""
        size = batch_size or self.batch_size
        make = partial(self._make, size=size, first_sample=first_sample)
        return [tree_map(make, self._listed(each, size, first_sample)) for each in self.arguments]

    def describe(self, batch_size: int | None = None) -> str:
        size = batch_size or self.batch_size

        def one(argument: Argument) -> str:
            tensors = _tensors(self._listed(argument, size))
            shapes = (f"{_dtype(each)}{self._resized(list(each.shape), size)}" for each in tensors)
            return " ".join([argument.name, *shapes])

        return ", ".join(map(one, self.arguments))

    def _listed(self, argument: Argument, size: int, first_sample: int = 0) -> Any:
        value = argument.value
        if self._is_list and argument.is_described_list and len(value) == self._given_size:
            return [value[sample % len(value)] for sample in range(first_sample, first_sample + size)]
        return value

    def _resized(self, shape: list[int], size: int) -> list[int]:
        if self._is_marked or self._is_list:
            return [size if length == BATCH else length for length in shape]
        return [size, *shape[1:]] if shape and shape[0] == self._given_size else shape

    def _make(self, leaf: Any, size: int, first_sample: int) -> Any:
        if isinstance(leaf, Input):
            return _random(leaf, self._resized(leaf.shape or [], size), self._device)
        if not isinstance(leaf, torch.Tensor):
            return leaf
        has_samples = not self._is_marked and not self._is_list and leaf.shape[:1] == (self._given_size,)
        if has_samples and (first_sample or size != len(leaf)):
            leaf = leaf[torch.arange(first_sample, first_sample + size) % len(leaf)]
        return leaf.detach().to(device=self._device, copy=True)


def _tensors(value: Any) -> list[Any]:
    """Real ones, and descriptions of random ones."""
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor | Input)]


def _shapes(value: Any) -> list[list[int]]:
    return [list(each.shape) for each in _tensors(value)]


def _dtype(tensor: torch.Tensor | Input) -> str:
    return str(tensor.dtype or "float32").removeprefix("torch.")


def _is_random(described: Input) -> bool:
    dtype: torch.dtype = getattr(torch, _dtype(described))
    return described.min is not None or ((dtype.is_floating_point or dtype.is_complex) and not _is_mask(described))


def _is_mask(described: Input) -> bool:
    return described.dtype == "bool" or "mask" in (described.name or "").lower()


def _random(described: Input, shape: list[int], device: torch.device | None) -> torch.Tensor:
    dtype: torch.dtype = getattr(torch, _dtype(described))
    is_float, low, high = dtype.is_floating_point or dtype.is_complex, described.min, described.max
    if low is not None and high is not None:
        if is_float:
            return torch.empty(shape, dtype=dtype, device=device).uniform_(low, high)
        return torch.randint(math.ceil(low), math.floor(high) + 1, shape, dtype=dtype, device=device)
    # A mask of zeros would leave the model nothing to do; other zeros index any embedding table.
    if _is_mask(described):
        return torch.ones(shape, dtype=dtype, device=device)
    return (torch.randn if is_float else torch.zeros)(shape, dtype=dtype, device=device)
