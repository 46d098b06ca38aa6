"""Finds where a script's steps end. Nothing is put on the script's own objects, which it may pickle."""

import functools
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim import Optimizer

from .tracker import Tracker

_CALLS_TO_CHOOSE_A_MODULE = 4
_WEIGHTLESS_CALLS_TO_PASS_OVER = 5000


def watch_optimizers(tracker: Tracker) -> None:
    """torch's own step hooks run inside the optimizer's profiler label, so this wraps the wrapper that adds it."""
    add_hooks = Optimizer.profile_hook_step
    leader: weakref.ref[Optimizer] | None = None
    depth = 0

    def add_hooks_and_ours(step: Callable[..., Any]) -> Callable[..., Any]:
        hooked, tracker.has_optimizer = add_hooks(step), True

        @functools.wraps(hooked)
        def step_and_tell(optimizer: Optimizer, *arguments: Any, **options: Any) -> Any:
            nonlocal leader, depth
            if tracker.is_done or torch.compiler.is_compiling():
                return hooked(optimizer, *arguments, **options)
            depth += 1
            try:
                result = hooked(optimizer, *arguments, **options)
            finally:
                depth -= 1
            # Of optimizers that wrap each other the outermost counts, and of those that take turns the first.
            if not depth and (leader is None or leader() in (None, optimizer)):
                leader = weakref.ref(optimizer)
                tracker.step_ended("Optimizer", lambda: optimizer.param_groups[0]["params"])
            return result

        return step_and_tell

    Optimizer.profile_hook_step = staticmethod(add_hooks_and_ours)  # type: ignore[method-assign, assignment]


def watch_forward_calls(tracker: Tracker) -> None:
    """A hook on every module is too slow to keep, so it only serves to pick the largest one that is called directly."""
    candidates: list[torch.nn.Module] = []
    weightless_calls = 0

    def choose(module: torch.nn.Module, _: object) -> None:
        nonlocal weightless_calls
        if torch.compiler.is_compiling() or _is_inner_call():
            return
        # A transform has no weights, and may be called for every sample before the model is called once.
        if not _size(module) and weightless_calls < _WEIGHTLESS_CALLS_TO_PASS_OVER:
            weightless_calls += 1
            return
        tracker.has_modules = True  # A loaded module registers no parameters.
        candidates.append(module)
        if len(candidates) == _CALLS_TO_CHOOSE_A_MODULE or tracker.source == "Optimizer":
            hook.remove()
            if tracker.source != "Optimizer":
                _count_calls_of(max(candidates, key=_size), tracker)
            candidates.clear()

    hook = register_module_forward_pre_hook(choose)


def _count_calls_of(chosen: torch.nn.Module, tracker: Tracker) -> None:
    kind, is_chosen = type(chosen), weakref.ref(chosen)
    original = kind.__call__

    def call_and_tell(module: torch.nn.Module, *arguments: Any, **options: Any) -> Any:
        result = original(module, *arguments, **options)
        if not torch.compiler.is_compiling() and module is is_chosen():
            tracker.step_ended("Forward", module.parameters)
            if tracker.is_done or tracker.source == "Optimizer":
                kind.__call__ = original  # type: ignore[method-assign]
        return result

    kind.__call__ = call_and_tell  # type: ignore[method-assign]


def _size(module: torch.nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters() if not torch.nn.parameter.is_lazy(weight))


def _is_inner_call() -> bool:
    frame, calls = sys._getframe(), 0
    while frame.f_back and calls < 2:
        frame = frame.f_back
        calls += frame.f_code is torch.nn.Module._call_impl.__code__
    return calls > 1
