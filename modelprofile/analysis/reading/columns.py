"""A trace as numpy columns. Times are integer nanoseconds; text is a number that indexes Trace.labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .events import DeviceProperties
from .salvage import Damage

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass
class Spans:
    labelled: ClassVar[tuple[str, ...]] = ("name", "track")

    name: Ints
    track: Ints
    """The thread; for work on a GPU, the device's id instead of a label."""
    start: Ints
    end: Ints

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Ints | Mask) -> Self:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return type(self)(*(getattr(self, column.name).take(rows) for column in fields(self)))

    @property
    def duration(self) -> Ints:
        return self.end - self.start

    @cached_property
    def distinct_names(self) -> list[int]:
        names: list[int] = np.flatnonzero(np.bincount(self.name)).tolist()
        return names

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))


@dataclass
class Operators(Spans):
    labelled = ("name", "track", "inputs", "stack", "module")

    inputs: Ints
    """JSON of the inputs' dimensions, types, strides and values, joined by INPUTS_SEPARATOR."""
    stack: Ints
    module: Ints
    sequence: Ints
    """Links a backward operator to its forward one."""
    external: Ints
    annotation: Mask
    """Whether it came from record_function, where the trace tells."""


@dataclass
class Calls(Spans):
    correlation: Ints
    external: Ints


@dataclass
class GpuWork(Spans):
    labelled = ("name", "message")

    correlation: Ints
    external: Ints
    message: Ints
    """A collective's Message, or None."""
    bytes: Ints


@dataclass
class Allocations(Spans):
    """`track` is the GPU's id, or CPU_DEVICE."""

    labelled = ("name", "thread")

    allocated: Ints
    reserved: Ints
    thread: Ints
    address: Ints
    bytes: Ints
    """Negative where memory is freed."""


CPU_DEVICE = -1
INPUTS_SEPARATOR = b"\0"


@dataclass
class Tables:
    """Rows are in the order of the file."""

    operators: Operators
    calls: Calls
    kernels: GpuWork
    copies: GpuWork
    frames: Spans
    allocations: Allocations

    def each(self) -> list[Any]:
        return [getattr(self, table.name) for table in fields(self)]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(type(same[0]).join(same) for same in zip(*(part.each() for part in parts), strict=True)))


@dataclass
class Source:
    path: Path
    damage: Damage
    start: int = 0
    end: int = 0
    frames: int = 0
    """How many rows of the frames table are its."""


@dataclass
class Trace:
    """All that one process recorded."""

    tables: Tables
    labels: list[Any]
    sources: list[Source]
    devices: list[DeviceProperties] = field(default_factory=list)
    origin: int = 0
    """What times count from, in nanoseconds since 1970."""
    base: int = 0
    """What the times in the first file count from."""
    host: str | None = None
    rank: int | None = None
    world_size: int | None = None
    process_groups: int | None = None
    unknown_events: Counter[str] = field(default_factory=Counter)
    """By category, the events of a device that could not be read."""
    begins_mid_step: bool = False
    """As one does that was asked for from outside."""

    def device(self, number: int) -> DeviceProperties | None:
        """ROCm numbers devices differently in events, so where all are alike any of them will do."""
        alike = self.devices[:1] if len({each.name for each in self.devices}) == 1 else []
        return next(iter([each for each in self.devices if each.id == number] or alike), None)

    def named(self, spans: Spans, matches: Callable[[str], object]) -> Mask:
        """Which rows have a name that matches; each distinct name is tried once."""
        verdicts = np.zeros(len(self.labels), bool)
        verdicts[[label for label in spans.distinct_names if matches(self.labels[label])]] = True
        return verdicts.take(spans.name)
