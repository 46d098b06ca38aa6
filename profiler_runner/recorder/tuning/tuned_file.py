"""Writes tuned.py. This very file is imported and measured, so what we hand back is what works."""

import textwrap
from collections.abc import Mapping
from typing import Any

import torch

from ..contract import Environment
from ..model.copies import own_copy
from ..model.workload import Workload
from .candidates.change import COMPILER, Change
from .copying import Copies
from .fixed_shapes import as_module_of_tensors, checked_tensors, describe_inputs
from .outputs import named_tensors


def _block(opening: str, *lines: str) -> str:
    return f"{opening}\n" + textwrap.indent("\n".join(lines), "    ")


class TunedFile:
    def __init__(self, workload: Workload, changes: list[Change], inputs: list[Any], outputs: Any) -> None:
        """`inputs` and `outputs` are those of one call of the original."""
        self._workload, self._changes, self._inputs, self._outputs = workload, changes, inputs, outputs
        self._file = next((change.file for change in changes if change.file), None)
        self._names = ", ".join(each.name for each in workload.inputs.arguments)
        self._copies = Copies()
        self._copies.add_import("torch")
        self._functions = self._exporting() if self._file else self._running()

    def text(self, usage: str) -> str:
        return f'"""{usage}\n"""\n\n' + self._source("Path(__file__).with_name({!r})")

    def snippet(self) -> str:
        """The same code for pasting, where `model` and `inputs` exist."""
        ending = "export(model, inputs)\nrun = load()" if self._file else "run = load(model, inputs)"
        return f"{self._source('Path({!r})')}\n\n{ending}\n"

    def usage(self, batch_size: int, environment: Environment) -> str:
        workload, changes = self._workload, self._changes
        load = "run = tuned.load(model, inputs)" if any(each.wrapper for each in changes) else "run = tuned.load(model)"
        length = f", max_new_tokens={workload.generation['max_new_tokens']}" if workload.generation else ""
        call = f"outputs = run({self._names}{length})"
        if workload.is_training and any(each.setting for each in changes):
            call = _block("with tuned.settings():", call, "...  # the loss, backward() and the optimizer's step")
        notes = [each.note for each in changes]
        if self._file:
            load = "run = tuned.load()"
            has_cache = isinstance(self._outputs, Mapping) and any(map(_is_cache, self._outputs.values()))
            notes += [f"Keep this folder's files together. The weights are in {self._file.name}, which takes only "
                      "inputs of these shapes; export(model, inputs) writes it again from new weights."]  # fmt: skip
            notes += ["The outputs leave out the cache of keys and values."] if has_cache else []
        elif any(each.wrapper for each in changes):
            notes += ["`inputs` is a list of example arguments."]
        if workload.generation:
            options = ", ".join(f"{name}={value!r}" for name, value in workload.generation.items())
            notes += [f"All keywords go to generate(). It was timed with {options}."]
        needs = [f"torch {torch.__version__}", *(need for each in changes for need in each.needs)]
        if self._file and COMPILER in needs:
            needs[needs.index(COMPILER)] += " to export"
        threads = f", {environment.threads} threads" if workload.device.type == "cpu" else ""
        facts = (
            f"Changes: {', '.join(each.name for each in changes) or 'none'}",
            f"Batch size: {batch_size}",
            f"Inputs: {workload.inputs.describe(batch_size)}",
            f"Measured on: {environment.device}{threads}",
            f"Needs: {', '.join(needs)}",
        )
        example = textwrap.indent(f"import tuned\n{load}\n{call}", "    ")
        paragraphs = ("Runs the model as tuning measured it.", example, "\n".join(facts))
        return "\n\n".join([*paragraphs, *(textwrap.fill(note, 110) for note in dict.fromkeys(notes) if note)])

    def _source(self, model_path: str) -> str:
        head = self._copies.imports()
        if self._file:
            inputs = (f"{name!r}: {value!r}," for name, value in describe_inputs(self._inputs).items())
            head += f"\n\nMODEL_FILE = {model_path.format(self._file.name)}\n{_block('INPUTS = {', *inputs)}\n}}"
        return "\n\n\n".join([head, *self._functions, *self._copies.functions()]) + "\n"

    def _running(self) -> list[str]:
        settings = [self._copies.call(each.setting) for each in self._changes if each.setting]
        wrapping = [
            f"run = {self._copies.call(each.wrapper, 'run', 'inputs')}" for each in self._changes if each.wrapper
        ]
        run = self._run("return {}", ["settings()"] if settings else [])
        opening = "def load(model, inputs):" if wrapping else "def load(model, inputs=None):"
        functions = [_block(opening, *self._preparing(), "", run, "", *wrapping, "return run")]
        if settings:
            self._copies.add_import("contextlib")
            purpose = '"""Switches of the whole process, which are put back afterwards."""'
            body = _block(f"with {', '.join(settings)}:", "yield")
            functions.append(_block("@contextlib.contextmanager\ndef settings():", purpose, body))
        return functions

    def _exporting(self) -> list[str]:
        assert self._file
        call, paths = self._copies.call, list(named_tensors(self._outputs))
        self._copies.add_import("pathlib", "Path")
        flatten = self._run(f"outputs = {{}}\nreturn ({''.join(f'outputs{path}, ' for path in paths).rstrip()})", [])
        write = call(self._file.write, f"*{call(as_module_of_tensors, 'model', 'run', 'inputs')}", "MODEL_FILE")
        export = _block(
            "def export(model, inputs):", *self._preparing(), "", flatten, "", _block("with torch.no_grad():", write)
        )
        run = _block(
            f"@torch.no_grad()\ndef run({self._names}):",
            f"outputs = exported_model(*{call(checked_tensors, f'[{self._names}]', 'INPUTS')})",
            f"return {self._rebuilding(self._outputs, '', paths)}",
        )
        reading = f"exported_model = {call(self._file.read, 'MODEL_FILE')}"
        unused = '"""The model file holds the weights, so neither argument is needed."""'
        return [_block("def load(model=None, inputs=None):", unused, reading, "", run, "", "return run"), export]

    def _preparing(self) -> list[str]:
        workload, lines = self._workload, []
        steps = [self._copies.call(each.model, "model") for each in self._changes if each.model]
        if isinstance(workload.model, torch.nn.Module):
            # In training, the caller's optimizer holds the weights.
            own = self._copies.call(own_copy, "model") if self._changes and not workload.is_training else "model"
            # An exported program refuses to change its mode.
            keeps_mode = workload.is_training or isinstance(workload.model, torch.fx.GraphModule)
            lines.append(f'model = {own}.to("{workload.device.type}"){"" if keeps_mode else ".eval()"}')
        return lines + [f"model = {step}" for step in steps]

    def _run(self, ending: str, contexts: list[str]) -> str:
        """`ending` has a place for the call of the model."""
        workload, passed, named = self._workload, [], []
        for argument in workload.inputs.arguments:
            value = argument.name
            for step in filter(None, (each.input for each in self._changes)):
                value = self._copies.call(step, value)
            named.append(f"{argument.name}={value}") if argument.by_name else passed.append(value)
        if workload.generation:
            named.append("**options")
        arguments = ", ".join([*passed, *named])
        if len(arguments) > 80:
            arguments = _block("", *(f"{each}," for each in (*passed, *named))) + "\n"
        body = ending.replace("{}", f"model{'.generate' if workload.generation else ''}({arguments})", 1)
        contexts = [*([] if workload.is_training else ["torch.no_grad()"]), *contexts]
        contexts += [self._copies.call(each.context) for each in self._changes if each.context]
        opening = f"def run({self._names}{', **options' if workload.generation else ''}):"
        return _block(opening, _block(f"with {', '.join(contexts)}:", body) if contexts else body)

    def _rebuilding(self, value: Any, path: str, paths: list[str]) -> str:
        """An expression that gives the model file's list of `outputs` the form that the model's have."""
        if path in paths:
            return f"outputs[{paths.index(path)}]"
        if value is None:
            return "None"
        kind = type(value)
        if isinstance(value, Mapping):
            kept = {key: each for key, each in value.items() if not _is_cache(each)}
            parts = {key: self._rebuilding(each, f"{path}[{key!r}]", paths) for key, each in kept.items()}
            if kind.__module__.startswith("transformers."):
                self._copies.add_import(kind.__module__, kind.__name__)
                return f"{kind.__name__}({', '.join(f'{key}={part}' for key, part in parts.items())})"
            if kind.__module__ in ("builtins", "collections"):
                return f"{{{', '.join(f'{key!r}: {part}' for key, part in parts.items())}}}"
        elif kind in (list, tuple):
            items = "".join(f"{self._rebuilding(each, f'{path}[{at}]', paths)}, " for at, each in enumerate(value))
            return f"[{items.rstrip(', ')}]" if kind is list else f"({items.rstrip()})"
        raise TypeError(f"a model file cannot return a {kind.__name__}, but tensors and dictionaries or lists of them")


def _is_cache(output: Any) -> bool:
    """A by-product of a Transformers decoder."""
    return any(
        (kind.__module__, kind.__name__) == ("transformers.cache_utils", "Cache") for kind in type(output).__mro__
    )
