"""Ends a step with each step of the script's optimizer. Nothing is put on its own objects, which it may pickle."""

import functools
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch.optim import Optimizer

from .contents import Contents
from .imports import never_compiled
from .moments import is_compiling, is_in_backward
from .stages import Stages
from .tracker import Tracker
from .wording import describe_optimizer, weights_of

# An optimizer that has rested this long while another worked belongs to a phase that is over.
_RESTING_STEPS = 100
_RESTING_SECONDS = 5.0


class _Nesting(threading.local):
    depth = 0


class OptimizerWatcher:
    def __init__(self, tracker: Tracker, stages: Stages, contents: Contents) -> None:
        self._tracker, self._stages, self._contents = tracker, stages, contents
        self._has_optimizer = self._is_step_due = False
        self._counted: Callable[[], Optimizer | None] = lambda: None
        self._counted_at = 0.0
        self._steps_of_others: Counter[int] = Counter()

    @property
    def has_optimizer(self) -> bool:
        return self._has_optimizer

    def install(self) -> None:
        """torch's own step hooks run inside the optimizer's profiler label, so this wraps the wrapper that adds it."""
        add_hooks, run_backward = Optimizer.profile_hook_step, torch.autograd._engine_run_backward  # type: ignore[attr-defined]
        stepped, backward_ended = self._tracker.guarded(self._stepped), self._tracker.guarded(self._backward_ended)
        nesting = _Nesting()

        def add_hooks_and_ours(step: Callable[..., Any]) -> Callable[..., Any]:
            hooked, self._has_optimizer = add_hooks(step), True

            @functools.wraps(hooked)
            @never_compiled
            def step_and_count(optimizer: Optimizer, *arguments: Any, **options: Any) -> Any:
                if torch.compiler.is_compiling():
                    return hooked(optimizer, *arguments, **options)
                nesting.depth += 1
                try:
                    result = hooked(optimizer, *arguments, **options)
                finally:
                    nesting.depth -= 1
                if not nesting.depth:  # Of optimizers that wrap each other, the outermost counts.
                    stepped(optimizer)
                return result

            return step_and_count

        @functools.wraps(run_backward)
        @never_compiled
        def run_backward_and_count(*arguments: Any, **options: Any) -> Any:
            result = run_backward(*arguments, **options)
            if not torch.compiler.is_compiling():
                backward_ended(options.get("accumulate_grad", False))
            return result

        Optimizer.profile_hook_step = staticmethod(add_hooks_and_ours)  # type: ignore[method-assign, assignment]
        torch.autograd._engine_run_backward = run_backward_and_count  # type: ignore[attr-defined]

    def _stepped(self, optimizer: Optimizer) -> None:
        counted = self._counted()
        if counted is not optimizer and counted is not None and not self._has_replaced_counted(optimizer):
            if not is_in_backward():  # There it is one of the optimizers that each have a single weight.
                self._contents.add_optimizer_step(optimizer)
            return
        self._counted, self._counted_at = weakref.ref(optimizer), time.monotonic()
        self._steps_of_others.clear()
        # One that the script makes anew, for each epoch say, carries on where the last left off.
        self._is_new = counted not in (None, optimizer) or self._tracker.source not in ("Optimizer", "OwnProfiler")
        self._is_step_due = True
        self._end_step_if_due()

    def _backward_ended(self, is_training: bool) -> None:
        if is_training and not is_in_backward():
            self._contents.add_backward_pass()
        self._end_step_if_due()

    def _end_step_if_due(self) -> None:
        """An optimizer may step in a hook of the backward pass; the script's step then ends with that pass."""
        if not self._is_step_due or is_in_backward():
            return
        self._is_step_due = False
        if not self._is_new:
            self._stages.step_ended()
        elif (optimizer := self._counted()) and not is_compiling():
            self._stages.count("Optimizer", describe_optimizer(optimizer), weights_of(optimizer))

    def _has_replaced_counted(self, optimizer: Optimizer) -> bool:
        self._steps_of_others[id(optimizer)] += 1
        has_worked = self._steps_of_others[id(optimizer)] >= _RESTING_STEPS
        return has_worked and time.monotonic() > self._counted_at + _RESTING_SECONDS
