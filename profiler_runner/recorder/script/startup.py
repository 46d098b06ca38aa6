"""Waits for the script to import torch. Importing it ourselves would come before the script's own settings."""

import faulthandler
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ..roster import enrol
from ..scratch import Scratch


class _AfterTorch:
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "torch":
            return None
        # Libraries also look torch up just to see that it is there, so we stay until it has really been run.
        position = sys.meta_path.index(self)
        del sys.meta_path[position]
        try:
            spec = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(position, self)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_attach(module: ModuleType) -> None:
                execute(module)
                sys.meta_path.remove(self)
                from .attach import attach

                attach()

            spec.loader.exec_module = execute_and_attach  # type: ignore[method-assign]
        return spec


def wait_for_torch() -> None:
    enrol(Scratch())
    if sys.stderr:
        faulthandler.enable()
    sys.meta_path.insert(0, _AfterTorch())
