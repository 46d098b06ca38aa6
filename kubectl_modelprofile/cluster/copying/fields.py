"""Reads an object field by field, so that whatever nobody asked for can be named afterwards."""

from collections.abc import Iterator
from typing import Any

Body = dict[str, Any]


class Fields:
    def __init__(self, content: Body | None, path: str = "") -> None:
        self._unread = {name: value for name, value in (content or {}).items() if value not in (None, [], "")}
        self._parts: list[Fields] = []
        self.path = path

    def peek(self, name: str, default: Any = None) -> Any:
        return self._unread.get(name, default)

    def take(self, name: str, default: Any = None) -> Any:
        return self._unread.pop(name, default)

    def take_all(self, *names: str) -> Body:
        return {name: self.take(name) for name in names if name in self._unread}

    def part(self, name: str) -> "Fields":
        self._parts.append(part := Fields(self.take(name), f"{self.path}{name}."))
        return part

    def ignore(self, *names: str, **defaults: Any) -> None:
        """Fields that mean nothing to a profile, and those that say only what is the default."""
        self.take_all(*names, *(name for name, value in defaults.items() if self.peek(name) == value))

    def unread(self) -> Iterator[str]:
        yield from (f"{self.path}{name}" for name, value in self._unread.items() if value != {})
        for part in self._parts:
            yield from part.unread()


def filled(**fields: Any) -> Body:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
