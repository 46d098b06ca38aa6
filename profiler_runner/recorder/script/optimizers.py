"""Ends a step with each step of the script's optimizer. Nothing is put on its own objects, which it may pickle."""

import functools
import os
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
from .moments import can_call_profiler, is_in_backward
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
        self._has_optimizer, self._resting_since = False, 0.0
        self._steps_of_others: Counter[int] = Counter()
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._counted: Callable[[], Optimizer | None] = lambda: None
        self._is_new, self._is_step_due = True, False

    @property
    def has_optimizer(self) -> bool:
        return self._has_optimizer

    def install(self) -> None:
        """torch's own step hooks run inside the optimizer's profiler label, so this wraps the wrapper that adds it."""
        add_hooks, run_backward = Optimizer.profile_hook_step, torch.autograd._engine_run_backward  # type: ignore[attr-defined]
        stepped, end_step = self._tracker.guarded(self._stepped), self._tracker.guarded(self._end_step)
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
            if not torch.compiler.is_compiling() and not is_in_backward():
                if options.get("accumulate_grad"):
                    self._contents.add_backward_pass()
                if self._is_step_due:
                    end_step()
            return result

        Optimizer.profile_hook_step = staticmethod(add_hooks_and_ours)  # type: ignore[method-assign, assignment]
        torch.autograd._engine_run_backward = run_backward_and_count  # type: ignore[attr-defined]

    def _stepped(self, optimizer: Optimizer) -> None:
        counted = self._counted()
        if counted is not optimizer:
            if counted is not None and not self._has_replaced_counted(optimizer):
                if not is_in_backward():  # There it is one of the optimizers that each have a single weight.
                    self._contents.add_optimizer_step(optimizer)
                return
            # One that the script makes anew, for each epoch say, carries on where the last left off.
            self._counted, self._is_new = weakref.ref(optimizer), self._is_new or counted is not None
        if self._steps_of_others:
            self._steps_of_others.clear()
        # An optimizer may step in a hook of the backward pass; the script's step then ends with that pass.
        self._is_step_due = is_in_backward()
        if not self._is_step_due:
            self._end_step()

    def _end_step(self) -> None:
        self._is_step_due = False
        if not self._is_new:
            self._stages.step_ended()
        elif (optimizer := self._counted()) and can_call_profiler():
            self._is_new = False
            self._stages.count("Optimizer", describe_optimizer(optimizer), weights_of(optimizer))

    def _has_replaced_counted(self, optimizer: Optimizer) -> bool:
        if not self._steps_of_others:
            self._resting_since = time.monotonic()
        self._steps_of_others[id(optimizer)] += 1
        has_worked = self._steps_of_others[id(optimizer)] >= _RESTING_STEPS
        return has_worked and time.monotonic() > self._resting_since + _RESTING_SECONDS
