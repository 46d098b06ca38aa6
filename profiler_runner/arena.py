"""Reads Kubeflow Arena's config.json."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from modelprofile.api.base import describe_errors
from modelprofile.api.run import RunError
from modelprofile.api.status import Reason
from modelprofile.api.workload import Dtype, Input, Model

_DTYPE_ALIASES = {
    **dict.fromkeys(("float", "fp32"), "float32"),
    **dict.fromkeys(("half", "fp16"), "float16"),
    **dict.fromkeys(("double", "fp64"), "float64"),
    "bf16": "bfloat16",
    "long": "int64",
    "int": "int32",
    "short": "int16",
    "boolean": "bool",
}


class _Tensor(BaseModel):
    name: str | None = None
    data_type: Dtype
    shape: list[int]

    @field_validator("data_type", mode="before")
    @classmethod
    def _spell_as_torch(cls, value: Any) -> str:
        name = str(value).strip().lower().removeprefix("torch.").removeprefix("type_")
        return _DTYPE_ALIASES.get(name, name)


class _Config(BaseModel):
    # `outputs` is not read: Arena's own example declares a shape that its model does not return.
    model_platform: str = "torchscript"
    model_path: str
    inputs: list[_Tensor] = Field(default_factory=list)

    @field_validator("model_platform")
    @classmethod
    def _is_torch(cls, value: str) -> str:
        if value.strip().lower() not in ("torchscript", "pytorch"):
            raise ValueError(f"only torchscript can be profiled, not {value}")
        return value


def read_config(path: Path, inputs: list[Input] | None) -> Model:
    """The model that the file describes, with `inputs`, when given, in place of its own."""
    try:
        config = _Config.model_validate(json.loads(path.read_bytes()))
        own = [{"name": each.name, "dtype": each.data_type, "shape": each.shape} for each in config.inputs]
        return Model.model_validate({"path": config.model_path, "inputs": inputs or own or None})
    except ValidationError as error:
        problem = describe_errors(error)
    except (ValueError, RecursionError) as error:
        problem = f"it is not JSON ({error})"
    raise RunError(Reason.INVALID_SPEC, f"{path} is not a valid Arena config: {problem}. Correct the file.")
