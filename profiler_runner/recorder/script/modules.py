"""Ends a step with each call of the largest module that the script calls directly.

A hook on every module is too slow to keep, so it is on only for a moment now and then, to see what else is called.
"""

import functools
import os
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import Module
from torch.nn.modules.module import register_module_parameter_registration_hook

from .imports import never_compiled
from .module_hook import ModuleHook
from .moments import is_capturing_graph, is_compiling, is_in_backward
from .stages import Stages
from .tracker import Tracker
from .wording import count_weights, with_weights

_CALLS_TO_QUALIFY = 2
# A transform has no weights, and may be called for every sample before the model is called once.
_WEIGHTLESS_CALLS_TO_QUALIFY = 5000
_FIRST_LOOK_SECONDS = 1.0
_LOOK_SECONDS = 0.05
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 4.0
# A module that has rested this long while another worked belongs to a phase that is over.
_RESTING_CALLS = 20
_RESTING_SECONDS = 10.0
# A script with an optimizer may evaluate before it trains; this long, and forward calls are all that it does.
_PATIENCE_FOR_OPTIMIZER = 30.0


@dataclass
class _Candidate:
    size: int
    calls: int = 0
    calls_while_resting: int = 0
    is_retired: bool = False


class ModuleWatcher:
    def __init__(self, tracker: Tracker, stages: Stages, has_optimizer: Callable[[], bool]) -> None:
        self._tracker, self._stages, self._has_optimizer = tracker, stages, has_optimizer
        self._has_modules = False
        self._hook = ModuleHook(self._before_any_call)
        self._note_call = tracker.guarded(self._consider)
        self._unwrap: Callable[[], None] = lambda: None
        self._candidates: dict[int, _Candidate] = {}
        self._counted: _Candidate | None = None
        self._counted_at = self._look_until = 0.0
        self._steps_while_looking = 0

    @property
    def has_modules(self) -> bool:
        return self._has_modules

    def install(self) -> None:
        register_module_parameter_registration_hook(lambda *_: setattr(self, "_has_modules", True))
        os.register_at_fork(after_in_child=self._after_fork)
        self._look()

    def _is_wanted(self) -> bool:
        return self._tracker.accepts("Forward") or (self._tracker.source == "OwnProfiler" and not self._tracker.is_done)

    def _after_fork(self) -> None:
        self._unwrap()
        self._counted = None
        self._look()

    def _look(self) -> None:
        self._steps_while_looking, self._look_until = 0, time.monotonic() + _LOOK_SECONDS
        self._hook.switch(True)

    def _before_any_call(self, module: Module, _: object) -> None:
        if self._is_wanted():
            self._note_call(module)
        else:
            self._hook.switch(False)

    def _look_now_and_then(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while self._is_wanted():
            time.sleep(pause)
            if not self._hook.is_on and not self._stages.is_tracing:
                self._look()
                pause = min(1.5 * pause, _LONGEST_PAUSE_SECONDS)

    def _consider(self, called: Module) -> None:
        if not (outermost := _outermost_call(called)) or is_in_backward():
            return
        module, method = outermost
        if (candidate := self._candidates.get(id(module))) is None:
            candidate = self._candidates[id(module)] = _Candidate(count_weights(module.parameters()))
            weakref.finalize(module, self._candidates.pop, id(module)).atexit = False
        self._has_modules |= candidate.size > 0  # A loaded module registers no parameters.
        candidate.calls += 1
        candidate.calls_while_resting += 1
        if candidate is not self._counted and self._should_count(candidate) and not is_compiling():
            self._count(module, method, candidate)

    def _should_count(self, candidate: _Candidate) -> bool:
        if candidate.is_retired or candidate.calls < (
            _CALLS_TO_QUALIFY if candidate.size else _WEIGHTLESS_CALLS_TO_QUALIFY
        ):
            return False
        if self._counted is None or candidate.size > self._counted.size:
            return True
        has_rested = time.monotonic() > self._counted_at + _RESTING_SECONDS
        self._counted.is_retired = has_rested and candidate.calls_while_resting >= _RESTING_CALLS
        return self._counted.is_retired

    def _count(self, module: Module, method: str, candidate: _Candidate) -> None:
        if self._counted is None:
            threading.Thread(target=self._look_now_and_then, name="modelprofile", daemon=True).start()
        self._counted, self._counted_at = candidate, time.monotonic()
        self._look_until = self._counted_at + _FIRST_LOOK_SECONDS
        self._name, self._is_new = with_weights(module, module.parameters()), True
        self._wrap(module, method)

    def _wrap(self, counted: Module, method: str) -> None:
        self._unwrap()
        kind, is_counted = type(counted), weakref.ref(counted)
        original, is_inherited = getattr(kind, method), method not in vars(kind)
        began, ended = self._tracker.guarded(self._call_began), self._tracker.guarded(self._call_ended)

        @functools.wraps(original)
        @never_compiled
        def call_and_count(module: Module, *arguments: Any, **options: Any) -> Any:
            if torch.compiler.is_compiling() or module is not is_counted():
                return original(module, *arguments, **options)
            began()
            try:
                return original(module, *arguments, **options)
            finally:
                ended(module)

        def unwrap() -> None:
            self._unwrap = lambda: None
            delattr(kind, method) if is_inherited else setattr(kind, method, original)

        setattr(kind, method, call_and_count)
        self._unwrap = unwrap

    def _call_began(self) -> None:
        if self._stages.is_tracing and self._tracker.source == "Forward" and not is_in_backward():
            self._stages.call_began()

    def _call_ended(self, module: Module) -> None:
        if self._tracker.source == "Optimizer" or (self._is_new and not self._is_wanted()):
            self._unwrap()
            return
        if is_in_backward():  # Activation checkpointing repeats the call there.
            return
        self._counted_at = time.monotonic()
        if self._hook.is_on:
            for candidate in list(self._candidates.values()):
                candidate.calls_while_resting = 0
            self._steps_while_looking += 1
            if self._stages.is_tracing or (self._steps_while_looking > 1 and self._counted_at > self._look_until):
                self._hook.switch(False)
        if self._is_new:
            if is_capturing_graph():
                return
            self._is_new = False
            self._stages.count("Forward", self._name, module.parameters(), self._patience)
        else:
            self._stages.step_ended()

    def _patience(self) -> float:
        return _PATIENCE_FOR_OPTIMIZER if self._has_optimizer() else 0.0


def _outermost_call(called: Module) -> tuple[Module, str] | None:
    """The module that the script itself called, and how: as `module(x)`, or as `module.forward(x)`.

    None within a `module(x)`, which the hook has seen already.
    """
    calls, outermost = 0, (called, "__call__")
    for frame, _ in traceback.walk_stack(sys._getframe()):
        code = frame.f_code
        calls += code is Module._call_impl.__code__
        if calls > 1:
            return None
        if code.co_name == "forward" and code.co_argcount:
            owner = frame.f_locals.get(code.co_varnames[0])
            outermost = (owner, "forward") if isinstance(owner, Module) else outermost
    return outermost
