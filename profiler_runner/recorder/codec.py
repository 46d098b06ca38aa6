"""The contract's dataclasses as JSON, and back."""

import json
from dataclasses import fields
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

Content = TypeVar("Content")
_CLASS = "class"
"""The key that tells the members of a union apart."""
_hints = cache(get_type_hints)


def encode(content: object) -> str:
    def as_object(value: Any) -> dict[str, Any]:
        return {_CLASS: type(value).__name__} | {each.name: getattr(value, each.name) for each in fields(value)}

    return json.dumps(content, default=as_object)


def decode(kind: Any, text: str | bytes) -> Any:
    """`kind` is a dataclass or a union of them. Raises ValueError for content of another shape."""
    try:
        return _build(kind, json.loads(text))
    except (TypeError, KeyError) as error:
        raise ValueError(f"unexpected content ({error})") from None


def convert(kind: type[Content], values: dict[str, Any]) -> Content:
    """From plain values, of which those that `kind` has no field for are left out."""
    content: Content = _build(kind, values)
    return content


def _build(kind: Any, value: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        if value is None and NoneType in arguments:
            return None
        choices = {each.__name__: each for each in arguments if each is not NoneType}
        return _build(choices[value[_CLASS]] if len(choices) > 1 else choices.popitem()[1], value)
    if origin is list:
        return [_build(arguments[0], each) for each in value]
    if origin is tuple:
        return tuple(value)
    if origin is None and hasattr(kind, "__dataclass_fields__"):
        known = _hints(kind).items()
        return kind(**{name: _build(hint, value[name]) for name, hint in known if name in value})
    return kind(value) if origin is None and issubclass(kind, Enum) else value
