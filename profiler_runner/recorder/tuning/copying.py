"""Gathers the source of functions, with the functions and imports that they use, for a file that stands alone."""

import ast
import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

_OUR_PACKAGE = __name__.rpartition(".tuning.")[0]


class Copies:
    def __init__(self) -> None:
        self._imports: dict[str, set[str]] = {}
        self._functions: dict[str, str] = {}

    def call(self, step: Callable[..., Any], *arguments: str) -> str:
        """Copies `step`, and gives the expression that calls it."""
        function, named = (step.func, step.keywords) if isinstance(step, partial) else (step, {})
        self._copy(inspect.unwrap(function))
        return (
            f"{function.__name__}({', '.join([*arguments, *(f'{name}={value!r}' for name, value in named.items())])})"
        )

    def add_import(self, module: str, name: str = "") -> None:
        self._imports.setdefault(module, set()).add(name)

    def imports(self) -> str:
        blocks: dict[bool, list[str]] = {True: [], False: []}
        for module, names in sorted(self._imports.items()):
            block = blocks[module.partition(".")[0] in sys.stdlib_module_names]
            block += [f"import {module}"] if "" in names else []
            block += [f"from {module} import {', '.join(sorted(names - {''}))}"] if names - {""} else []
        ordered = (sorted(block, key=lambda line: line.startswith("from")) for block in blocks.values())
        return "\n\n".join("\n".join(block) for block in ordered if block)

    def functions(self) -> list[str]:
        return list(self._functions.values())

    def _copy(self, function: Any) -> None:
        if function.__name__ in self._functions:
            return
        source = self._functions[function.__name__] = inspect.getsource(function).strip()
        used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
        for name in sorted(used & function.__globals__.keys()):
            value = inspect.unwrap(function.__globals__[name])
            if inspect.isfunction(value) and value.__module__.startswith(_OUR_PACKAGE):
                self._copy(value)
        for node in ast.parse(inspect.getsource(sys.modules[function.__module__])).body:
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                for name in used & {each.name for each in node.names}:
                    self.add_import(*([node.module or "", name] if isinstance(node, ast.ImportFrom) else [name]))
