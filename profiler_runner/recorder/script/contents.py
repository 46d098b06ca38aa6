"""Counts what a step holds: samples, backward passes, other optimizers, and padding. None of the data is kept."""

import sys
import threading
import time
import traceback
from collections.abc import Mapping
from types import CodeType
from typing import Any

import torch
from torch.nn import Module

from ..contract import Padding, Place
from .imports import never_compiled
from .module_hook import ModuleHook
from .moments import is_capturing_graph, is_profiling
from .tracker import Tracker
from .wording import describe_optimizer, here, users_place

_FIRST_LOOKS = 3
_LOOK_AGAIN_SECONDS = 2.0
_MASK_SECONDS = 0.2
_MOST_OPTIMIZERS = 8


class Contents:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._hook = tracker, ModuleHook(tracker.guarded(self._note_inputs))
        self._loaded = self._rows = self._backward_passes = self._optimizers = 0
        self._waits: dict[int, float] = {}
        self._optimizer_bits: dict[int, int] = {}
        self._looks, self._look_at, self._batch_due_at, self._mask_seen_at = 0, 0.0, 0.0, 0.0

    def restart(self) -> None:
        self._looks, self._look_at = 0, 0.0
        self.end_step(time.time())

    def end_step(self, now: float) -> tuple[float, int, int, int, int]:
        """StepRow's fields from loader_seconds to other_optimizers."""
        # Only this thread's waits: one that fetches ahead holds nothing up.
        waited = self._waits.pop(threading.get_ident(), 0.0)
        counts = waited, self._loaded, self._rows, self._backward_passes, self._optimizers
        self._loaded = self._rows = self._backward_passes = self._optimizers = 0
        if now > self._look_at:
            self._look_or_not(now)
        return counts

    def _look_or_not(self, now: float) -> None:
        """At the model's inputs in the next step: at first, and again if they have masks that no DataLoader shows."""
        has_own_masks = bool(self._mask_seen_at) and now > self._mask_seen_at + _LOOK_AGAIN_SECONDS / 2
        is_looking = self._looks < _FIRST_LOOKS or (has_own_masks and not self._hook.is_on)
        self._hook.switch(is_looking)
        self._looks, self._look_at = self._looks + 1, now if is_looking else now + _LOOK_AGAIN_SECONDS
        self._waits.clear()

    @never_compiled
    def add_backward_pass(self) -> None:
        self._backward_passes += 1

    def add_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if id(optimizer) not in self._optimizer_bits and len(self._optimizer_bits) < _MOST_OPTIMIZERS:
            names = self._tracker.recording.other_optimizers
            self._optimizer_bits[id(optimizer)] = 1 << len(names)
            names.append(describe_optimizer(optimizer))
        self._optimizers |= self._optimizer_bits.get(id(optimizer), 0)

    def add_batch(self, batch: object, size: int | None, collate: object, seconds: float) -> None:
        """`size` is the DataLoader's own, where it has one."""
        thread, now = threading.get_ident(), time.time()
        self._waits[thread] = self._waits.get(thread, 0.0) + seconds
        self._loaded += size or _rows(batch, fewest_dimensions=1)
        if now > self._batch_due_at and self._tracker.source:
            self._batch_due_at = now + _MASK_SECONDS
            collate = getattr(collate, "data_collator", collate)  # As the Hugging Face Trainer wraps it.
            for part in batch if isinstance(batch, list | tuple) and len(batch) < 4 else [batch]:
                self._count_padding(part, getattr(collate, "__code__", None))

    def _note_inputs(self, module: Module, arguments: tuple[Any, ...]) -> None:
        """The first module with weights that a step calls is the outermost."""
        is_trained = torch.is_grad_enabled() or self._tracker.source != "Optimizer"
        if not is_trained or next(module.parameters(), None) is None:
            return
        self._hook.switch(False)
        frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        options = next(each.f_locals["kwargs"] for each in frames if each.f_code is Module._call_impl.__code__)
        code = getattr(getattr(module, "forward", None), "__code__", None)
        self._rows = _rows([*arguments, *options.values()], fewest_dimensions=2)
        if time.time() > self._batch_due_at or not self._mask_seen_at:
            named = dict(zip(code.co_varnames[1 : code.co_argcount] if code else (), arguments, strict=False))
            for inputs in (named | options, *arguments):
                self._count_padding(inputs)

    def _count_padding(self, inputs: object, maker: CodeType | None = None) -> None:
        if not isinstance(inputs, Mapping) or is_profiling() or is_capturing_graph():
            return
        for name, is_inverted in (("attention_mask", False), ("src_key_padding_mask", True)):
            mask = inputs.get(name)
            if type(mask) is torch.Tensor and mask.dim() == 2 and mask.numel() and not mask.is_floating_point():
                lengths = (mask == 0 if is_inverted else mask != 0).sum(dim=1).tolist()
                recording, self._mask_seen_at = self._tracker.recording, time.time()
                padding = recording.padding = recording.padding or Padding(place=_place(maker))
                padding.batches += 1
                padding.positions += mask.numel()
                padding.positions_to_longest += len(lengths) * max(lengths)
                padding.tokens += sum(lengths)


def _place(maker: CodeType | None) -> Place | None:
    """The user's function that made the batch, or else the one that asked for it."""
    if maker and (place := here(maker.co_name, maker.co_filename, maker.co_firstlineno)).origin == "User":
        return place
    return users_place(traceback.walk_stack(sys._getframe()))


def _rows(value: object, fewest_dimensions: int, depth: int = 3) -> int:
    """The first dimension of the first tensor; 0 without one."""
    if isinstance(value, torch.Tensor):
        return value.shape[0] if value.ndim >= fewest_dimensions else 0
    parts = list(value.values()) if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return next(filter(None, (_rows(part, fewest_dimensions, depth - 1) for part in parts[:8] if depth)), 0)
