"""A hook before every module's call, which slows them all and so is on only for moments."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import Module
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.utils.hooks import RemovableHandle

from .imports import after_import, never_compiled


class ModuleHook:
    def __init__(self, action: Callable[[Module, tuple[Any, ...]], None]) -> None:
        @never_compiled
        def hook(module: Module, arguments: tuple[Any, ...]) -> None:
            if not torch.compiler.is_compiling():
                action(module, arguments)

        never_compiled(action)
        self._hook, self._is_on, self._is_compiling = hook, False, False
        self._handle: RemovableHandle | None = None
        warnings.filterwarnings("ignore", message="Using `torch.compile.module.` when there are global hooks")
        after_import("torch._dynamo", self._hide_from_compiler)

    @property
    def is_on(self) -> bool:
        return self._is_on

    def switch(self, on: bool) -> None:
        self._is_on = on
        if on and not self._is_compiling:
            self._handle = self._handle or register_module_forward_pre_hook(self._hook)
        elif handle := self._handle:
            self._handle = None
            handle.remove()

    def _hide_from_compiler(self, dynamo: Any) -> None:
        """Code that was compiled with the hook on would be compiled again once it is off."""

        def note(is_compiling: bool) -> None:
            self._is_compiling = is_compiling
            self.switch(self._is_on)

        dynamo.on_compile_start(lambda *_: note(True))
        dynamo.on_compile_end(lambda *_: note(False))
