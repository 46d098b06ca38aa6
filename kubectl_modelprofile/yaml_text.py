"""YAML with the numbers and strings that kubectl sees in it, where PyYAML sees others."""

import re
from itertools import chain
from typing import Any

import yaml

_INT, _FLOAT, _TIMESTAMP, _VALUE = (f"tag:yaml.org,2002:{name}" for name in ("int", "float", "timestamp", "value"))
# The API server stores no more than about this much for one object.
_MOST_REPEATED_CHARACTERS = 1_000_000
_EXPONENT = re.compile(r"[-+]?(\.\d+|\d+(\.\d*)?)[eE][-+]?\d+")


class _Loader(yaml.SafeLoader):
    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._sizes: dict[yaml.Node, int] = {}
        self._repeated = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Counts what aliases repeat, since a few that refer to each other can stand for billions of values."""
        alias = self.peek_event() if self.check_event(yaml.AliasEvent) else None  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        if not alias:
            if isinstance(node, yaml.ScalarNode):
                self._sizes[node] = len(node.value) + 1
            elif node:
                parts = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
                self._sizes[node] = 1 + sum(self._sizes[part] for part in parts)
            return node
        where = f"line {alias.start_mark.line + 1}"
        if node not in self._sizes:
            raise ValueError(f"{where} has an alias of something that it is itself a part of")
        self._repeated += self._sizes[node]
        if self._repeated > _MOST_REPEATED_CHARACTERS:
            raise ValueError(f"by {where} its aliases repeat over {_MOST_REPEATED_CHARACTERS:,} characters; use fewer")
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        if kind is not yaml.ScalarNode or not implicit[0]:
            return tag
        if tag in (_TIMESTAMP, _VALUE) or (tag in (_INT, _FLOAT) and ":" in value):
            return self.DEFAULT_SCALAR_TAG
        return _FLOAT if _EXPONENT.fullmatch(value) else tag

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise ValueError(f"line {key.start_mark.line + 1} sets {key.value} a second time")
            seen.add(key.value)
        return node


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        looks_like_other = _EXPONENT.fullmatch(text) or text in ("y", "Y", "n", "N")
        return self.represent_scalar(self.DEFAULT_SCALAR_TAG, text, "'" if looks_like_other else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def load_documents(content: bytes) -> list[Any]:
    return list(yaml.load_all(content, _Loader))


def dump(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False)
