"""YAML with the numbers and strings that kubectl sees in it, where PyYAML sees others."""

import re
from typing import Any

import yaml

_INT, _FLOAT, _TIMESTAMP, _VALUE = (f"tag:yaml.org,2002:{name}" for name in ("int", "float", "timestamp", "value"))
_EXPONENT = re.compile(r"[-+]?(\.\d+|\d+(\.\d*)?)[eE][-+]?\d+")


class _Loader(yaml.SafeLoader):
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
