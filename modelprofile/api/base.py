"""What all API models share: camelCase names, and rules that both the API server and Python enforce."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

GROUP = "modelprofile.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "ModelProfile"
PLURAL = "modelprofiles"


class Record(BaseModel):
    """Data that we write. Unknown fields are ignored, so that additions never break a reader."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def to_json(self) -> str:
        return self.model_dump_json(exclude_none=True)


@dataclass(frozen=True)
class Rule:
    """One constraint in two languages: `cel` goes into the CRD, `holds` runs where there is no API server."""

    message: str
    cel: str
    holds: Callable[[Any], bool]


def _add_rules(schema: dict[str, Any], model: type["Settings"]) -> None:
    if model.rules:
        schema["x-kubernetes-validations"] = [{"rule": rule.cel, "message": rule.message} for rule in model.rules]


class Settings(Record):
    """Data that users write. An unknown field is a typo, so it is refused."""

    model_config = ConfigDict(extra="forbid", json_schema_extra=_add_rules)
    rules: ClassVar[tuple[Rule, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, data: Any) -> Any:
        # The API server treats `key:` with no value as absent.
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        for rule in self.rules:
            if not rule.holds(self):
                raise ValueError(rule.message)
        return self


def exactly_one_of(*fields: str) -> Rule:
    names = [to_camel(field) for field in fields]
    return Rule(
        f"set exactly one of {', '.join(names)}",
        f"[{', '.join(f'has(self.{name})' for name in names)}].filter(present, present).size() == 1",
        lambda self: sum(getattr(self, field) is not None for field in fields) == 1,
    )


def needs(field: str, other: str) -> Rule:
    name, other_name = to_camel(field), to_camel(other)
    return Rule(
        f"{name} needs {other_name}",
        f"!has(self.{name}) || has(self.{other_name})",
        lambda self: getattr(self, field) is None or getattr(self, other) is not None,
    )


def describe_errors(error: ValidationError, root: str = "") -> str:
    """One line that names each bad field."""
    problems = []
    for problem in error.errors():
        field = root + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        text = "unknown field" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field.lstrip('.')}: {text}" if field else text)
    return "; ".join(problems)
