"""Finds the variable that a script's growing memory is kept in."""

import contextlib
import inspect
import itertools
import linecache
import re
import sys
import time
import traceback
from collections import deque
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

from ..contract import Holder, Place
from .wording import here, places

_RISES_TO_LOOK = 5
_LOOK_AGAIN_SECONDS = 1.0
_MOST_ATTRIBUTES = 200
_FEWEST_ENTRIES = 10
_LONGEST_CHAIN = 10_000


class GrowthWatcher:
    """It looks only while memory keeps rising, since a look takes milliseconds."""

    def __init__(self) -> None:
        self.holder: Holder | None = None
        self._highest, self._rises, self._looked_at = 0.0, 0, 0.0
        self._lengths: dict[int, int] = {}

    def note_memory(self, mib: float) -> None:
        if mib <= self._highest + 1:
            return
        self._highest, self._rises = mib, self._rises + 1
        if self._rises >= _RISES_TO_LOOK and time.monotonic() > self._looked_at + _LOOK_AGAIN_SECONDS:
            self._looked_at = time.monotonic()
            with contextlib.suppress(Exception):  # Other threads change what it reads, and the name is only an extra.
                self._look()

    def _look(self) -> None:
        before, self._lengths, most = self._lengths, {}, 0.0
        for key, name, value, place in _variables():
            length, tensor = _measure(value)
            if tensor is None or key in self._lengths:
                continue
            self._lengths[key] = length
            has_graph = tensor.grad_fn is not None
            # What a graph holds is not known, but it is usually all of a step's activations.
            grown = (length - before.get(key, length)) * (1 << 20 if has_graph else 1 + tensor.nbytes)
            if grown > most and length >= _FEWEST_ENTRIES:
                most, self.holder = grown, Holder(name, _where_it_grows(name, place), length, has_graph)


def _variables() -> Iterator[tuple[int, str, Any, Place]]:
    """Those of the user's code that the step is in, and their attributes."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        for place in places([(frame, line)]):
            if place.origin == "User":
                for name, value in {**frame.f_globals, **_locals(frame)}.items():
                    yield from _with_attributes(name, value, place, depth=2)
            elif place.origin == "Library":  # A framework such as Lightning has the user's module.
                for value in _locals(frame).values():
                    if issubclass(type(value), torch.nn.Module) and _defined_at(value).origin == "User":
                        yield from _with_attributes("self", value, place, depth=1)


def _locals(frame: FrameType) -> dict[str, Any]:
    snapshot = frame.f_locals
    copy = dict(snapshot)
    # Before Python 3.13 the frame keeps this snapshot, and with it whatever the script later deletes. The count is
    # higher if the script holds locals() itself.
    is_only_ours = type(snapshot) is dict and sys.getrefcount(snapshot) == 3 and not sys.gettrace()
    if is_only_ours and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        snapshot.clear()
    return copy


def _with_attributes(name: str, value: Any, place: Place, depth: int) -> Iterator[tuple[int, str, Any, Place]]:
    is_tensor = issubclass(type(value), torch.Tensor)
    yield hash((name, place.function)) if is_tensor else id(value), name, value, place
    if not depth or is_tensor or issubclass(type(value), type | type(sys)):
        return
    if issubclass(type(value), dict):
        parts = {f"{name}[{key!r}]": part for key, part in itertools.islice(dict.items(value), 20) if type(key) is str}
    else:
        own = {}
        with contextlib.suppress(Exception):  # Past any __getattr__ of its own, which could do anything.
            own = dict(object.__getattribute__(value, "__dict__"))
        parts = {f"{name}.{key}": part for key, part in itertools.islice(own.items(), _MOST_ATTRIBUTES)}
        place = defined if (defined := _defined_at(value)).origin == "User" else place
    for part_name, part in parts.items():
        yield from _with_attributes(part_name, part, place, depth - 1)


def _defined_at(value: Any) -> Place:
    module = sys.modules.get(type(value).__module__)
    return here(type(value).__name__, getattr(module, "__file__", None) or "<frozen>", 1)


def _measure(value: Any) -> tuple[int, torch.Tensor | None]:
    """How many entries it has, and a tensor from the last."""
    if type(value) is torch.Tensor:  # As in `total += loss`.
        node, length = value.grad_fn, 0
        while node and node.name() == "AddBackward0" and length < _LONGEST_CHAIN:
            node, length = node.next_functions[0][0], length + 1
        return length, value if length > 1 else None
    last = value
    for _ in range(3):
        if type(last) not in (list, tuple, deque, dict) or not last:
            break
        last = next(reversed(last.values() if type(last) is dict else last))
    return (len(value), last) if type(last) is torch.Tensor and last.layout is torch.strided else (0, None)


def _where_it_grows(name: str, place: Place) -> Place:
    variable = re.findall(r"\w+", name.partition("[")[0])[-1]
    growing = re.compile(
        rf"\b{variable}(\[.*\])?\s*(\.(append|extend)\(|\+=|=\s*{variable}\s*\+)|\b{variable}\[.*\]\s*="
    )
    lines = (number for number, text in enumerate(linecache.getlines(place.file), 1) if growing.search(text))
    return Place(place.function, place.file, next(lines, place.line), place.origin)
