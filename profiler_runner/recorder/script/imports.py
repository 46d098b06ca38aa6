"""Acts once the script has imported a module. Importing it ourselves would come before the script's own settings."""

import importlib.util
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class _Finder:
    def __init__(self) -> None:
        self.actions: defaultdict[str, list[Callable[[ModuleType], object]]] = defaultdict(list)
        self._searching: set[str] = set()

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name not in self.actions or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching.remove(name)
        if not spec or not hasattr(spec.loader, "exec_module"):
            return spec
        assert spec.loader
        execute = spec.loader.exec_module

        # Libraries also look a module up just to see that it is there, so we wait until it has really been run.
        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            for action in self.actions.pop(module.__name__, ()):
                try:
                    action(module)
                except Exception:  # It would otherwise be raised in the script's import.
                    print(f"modelprofile: cannot attach to {name}:\n{traceback.format_exc()}", file=sys.stderr)

        spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec


_finder = _Finder()


def after_import(name: str, action: Callable[[Any], object]) -> None:
    if name in sys.modules and name not in _finder.actions:
        action(sys.modules[name])
        return
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    _finder.actions[name].append(action)


def never_compiled(function: Function) -> Function:
    """torch.compile takes each function that is called after a graph break for the script's, and would compile ours."""
    code = function.__code__
    after_import("torch._dynamo", lambda dynamo: dynamo.eval_frame.skip_code(code))
    return function
