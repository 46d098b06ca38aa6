"""The arguments that torch recorded for an operator's call."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from math import prod
from typing import Any

import msgspec

from .columns import INPUTS_SEPARATOR

# Spelled as in C++ for operators, and as ScalarType for collectives.
_SPELLINGS = {
    ("float64", 8): "double",
    ("float32", 4): "float",
    ("float16", 2): "half",
    ("bfloat16", 2): "bfloat16",
    ("float8", 1): "float8_e4m3fn,float8_e5m2,float8_e4m3fnuz,float8_e5m2fnuz",
    ("int64", 8): "long int,long,long long,__int64",
    ("int32", 4): "int,unsigned int",
    ("int16", 2): "short int,short",
    ("int8", 1): "signed char,unsigned char,char,byte",
    ("bool", 1): "bool",
}
_DTYPES = {spelling: dtype for (dtype, _), spellings in _SPELLINGS.items() for spelling in spellings.split(",")}
ITEM_BYTES = dict(_SPELLINGS.keys())


def dtype_of(spelling: object) -> str | None:
    return _DTYPES.get(str(spelling).removeprefix("c10::").lower())


@dataclass(frozen=True)
class Argument:
    dims: Any
    """For a list of tensors, a list of each one's."""
    type: Any
    strides: Any
    value: Any

    @property
    def dtype(self) -> str:
        """Raises KeyError for what is no tensor."""
        return _DTYPES[str(self.type).removeprefix("c10::").lower()]

    @property
    def is_tensor(self) -> bool:
        return dtype_of(self.type) is not None

    @property
    def elements(self) -> int:
        return prod(map(int, self.dims))

    @property
    def bytes(self) -> int:
        """What an expanded tensor repeats is in memory once."""
        stored = (int(size) for size, stride in zip_longest(self.dims, self.strides or ()) if stride != 0)
        return prod(stored) * ITEM_BYTES[self.dtype]

    @property
    def innermost(self) -> int | None:
        """The dimension whose elements lie side by side; None when there is none."""
        if not self.strides:
            return len(self.dims) - 1
        adjacent = [index for index, stride in enumerate(self.strides) if stride == 1]
        return max(adjacent, key=lambda index: (self.dims[index] > 1, index), default=None)

    @property
    def numbers(self) -> list[int]:
        return msgspec.json.decode(self.value, type=list[int])

    def describe(self) -> str:
        return f"{str(self.type or '').removeprefix('c10::')}{self.dims}" if self.dims else str(self.value or "")


@lru_cache(1 << 14)
def parse_arguments(inputs: bytes) -> tuple[Argument, ...]:
    """Each field is None where the trace lacks it."""
    parts = [_as_list(part) for part in inputs.split(INPUTS_SEPARATOR)]
    return tuple(Argument(*fields) for fields in zip_longest(*parts))[: len(parts[0])]


@lru_cache(1 << 14)
def describe_arguments(inputs: bytes) -> str:
    """Such as `float[8, 3, 32, 32], float[16, 3, 3, 3], [1, 1]`."""
    return ", ".join(filter(None, (each.describe() for each in parse_arguments(inputs))))[:1000]


def _as_list(text: bytes) -> list[Any]:
    try:
        return msgspec.json.decode(text, type=list)
    except msgspec.DecodeError:
        return []
