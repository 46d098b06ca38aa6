"""What one call of an operator has to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from ..reading.arguments import Argument


class Family(IntEnum):
    PRODUCT = auto()
    CONVOLUTION = auto()
    ATTENTION = auto()
    ELEMENTWISE = auto()
    COPY = auto()
    REDUCTION = auto()
    NORM = auto()
    SOFTMAX = auto()
    POOLING = auto()
    LOOKUP = auto()
    FUSED = auto()


@dataclass(frozen=True)
class Work:
    """Bytes are the least that must move: each input read once, and each output written once."""

    family: Family
    flops: float
    reads: tuple[int, ...]
    written: int
    elements: int
    """Of its largest tensor."""
    dtype: str = "float32"
    misaligned: int | None = None
    """A size that keeps matrix units from loading 16 bytes at a time."""
    strided: bool = False
    """Whether it reads or writes elements that do not lie side by side."""

    @property
    def is_matrix(self) -> bool:
        return self.family in (Family.PRODUCT, Family.CONVOLUTION, Family.ATTENTION)

    @property
    def bytes(self) -> int:
        return sum(self.reads) + self.written


Arguments = Sequence[Argument]
Model = Callable[[Arguments], Work]
"""Raises one of INCOMPLETE when the trace does not hold enough to tell."""
INCOMPLETE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


def window_counts(sizes: list[int], kernel: list[int], stride: list[int], pad: list[int], gap: list[int]) -> list[int]:
    """How often a window fits in each dimension. A setting of one number holds for all dimensions."""
    settings = (each * len(sizes) if len(each) == 1 else each for each in (kernel, stride, pad, gap))
    return [
        (size + 2 * padding - dilation * (width - 1) - 1) // step + 1
        for size, width, step, padding, dilation in zip(sizes, *settings, strict=True)
    ]
