"""Sorts the spec's inputs into the model's arguments."""

import inspect
import keyword
from dataclasses import dataclass
from typing import Any

import torch

from ..contract import Input
from .tensor_files import read_tensors


@dataclass
class Argument:
    name: str
    """A Python identifier."""
    by_name: bool
    value: Any
    """Real values, in which an Input stands for a random tensor."""
    is_described_list: bool = False
    is_from_file: bool = False


def described_arguments(inputs: list[Input], model: Any) -> list[Argument]:
    groups: dict[str | int, list[Input]] = {}
    for position, each in enumerate(inputs):
        groups.setdefault(_argument_name(each) if each.part_of else position, []).append(each)
    parameters = _parameter_names(model)
    all_known = all(_argument_name(each) in parameters for each in inputs)
    arguments: list[Argument] = []
    for position, group in enumerate(groups.values()):
        first = group[0]
        name, by_name = _argument_name(first), all_known if first.keyword is None else first.keyword
        if not _is_free_identifier(name, arguments):
            if by_name and not all_known:
                raise ValueError(f"{name!r} cannot be the name of an argument")
            name, by_name = f"input{position}", False
        value = _container(group) if first.part_of else _value(first)
        is_list = bool(first.part_of) and isinstance(value, list)
        arguments.append(Argument(name, by_name, value, is_list, any(each.file for each in group)))
    return arguments


def example_arguments(positional: tuple[Any, ...], named: dict[str, Any]) -> list[Argument]:
    arguments = [Argument(f"input{position}", False, value) for position, value in enumerate(positional)]
    return arguments + [Argument(name, True, value) for name, value in named.items()]


def _argument_name(described: Input) -> str:
    return (described.part_of or "").partition(".")[0] or described.name or ""


def _container(members: list[Input], depth: int = 1) -> Any:
    """A dictionary where its entries have names, and a list where they have numbers or none."""
    entries: dict[str | int, list[Input]] = {}
    for position, each in enumerate(members):
        path = str(each.part_of).split(".")
        entries.setdefault(path[depth] if depth < len(path) else each.name or position, []).append(each)
    where = ".".join(str(members[0].part_of).split(".")[:depth])
    values = {}
    for key, group in entries.items():
        is_deeper = [str(each.part_of).count(".") >= depth for each in group]
        if len(group) > 1 and not all(is_deeper):
            raise ValueError(f"{where} is given {key} twice")
        values[key] = _container(group, depth + 1) if all(is_deeper) else _value(group[0])
    is_listed = [isinstance(key, int) or key.isdigit() for key in values]
    if all(is_listed):
        return [values[key] for key in sorted(values, key=int)]
    if any(isinstance(key, int) for key in values):
        raise ValueError(f"name all parts of {where} to make it a dictionary, or none to make it a list")
    return values


def _value(described: Input) -> Any:
    if not described.file:
        return described
    content = read_tensors(described.file)
    if isinstance(content, dict):
        key = described.key or described.name
        if described.key and key not in content:
            raise ValueError(f"{described.file} holds {', '.join(map(str, content))}; set key to one of them")
        content = content[key] if key in content else next(iter(content.values())) if len(content) == 1 else content
    is_container = isinstance(content, list | tuple) and any(isinstance(each, torch.Tensor | dict) for each in content)
    if is_container or isinstance(content, dict):
        return content
    return torch.as_tensor(content, dtype=getattr(torch, described.dtype) if described.dtype else None)


def _is_free_identifier(name: str, taken: list[Argument]) -> bool:
    reserved = {"model", "torch", "run", *(argument.name for argument in taken)}
    return name.isidentifier() and not keyword.iskeyword(name) and name not in reserved


def _parameter_names(model: Any) -> set[str]:
    forward = getattr(model, "forward", model)
    if hasattr(forward, "schema"):  # TorchScript
        return {argument.name for argument in forward.schema.arguments}
    try:
        parameters = inspect.signature(forward).parameters.values()
    except ValueError:
        return set()
    return {each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
