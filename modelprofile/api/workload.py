"""The part of the spec that says what to profile and how; it applies with or without a cluster."""

from typing import Annotated, Any, Literal

from pydantic import Field

from .base import Rule, Settings, exactly_one_of

FilePath = Annotated[str, Field(min_length=1, max_length=1024)]
FloatDtype = Literal["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
Dtype = Literal[FloatDtype, "int8", "uint8", "int16", "int32", "int64", "bool"]


class Input(Settings):
    """One tensor that the model is called with."""

    name: Annotated[str, Field(max_length=253)] | None = None
    """A label for messages and the report. An integer input with `mask` in its name is filled with ones."""
    dtype: Dtype = "float32"
    """Element type. Floats are standard normal, booleans true, and integers zero, which any embedding table accepts."""
    shape: Annotated[list[Annotated[int, Field(ge=1)]], Field(max_length=16)]
    """Size of each dimension. The first of two or more dimensions of the first input is the batch size."""


class Model(Settings):
    """The model to profile."""

    rules = (
        exactly_one_of("path", "config_file", "factory"),
        Rule(
            "inputs is required with path and factory",
            "has(self.configFile) || has(self.inputs)",
            lambda self: self.config_file is not None or self.inputs is not None,
        ),
        Rule(
            "kwargs needs factory",
            "!has(self.kwargs) || has(self.factory)",
            lambda self: self.kwargs is None or self.factory is not None,
        ),
    )

    path: FilePath | None = None
    """A TorchScript file."""
    config_file: FilePath | None = None
    """Kubeflow Arena's config.json, which names the model file and its inputs."""
    factory: Annotated[FilePath, Field(pattern=r"^.+:[A-Za-z_][A-Za-z0-9_.]*$")] | None = None
    """A callable that returns the model: `/code/nets.py:build` or `package.module:build`."""
    kwargs: dict[str, Any] | None = None
    """Keyword arguments for the factory."""
    inputs: Annotated[list[Input], Field(min_length=1, max_length=64)] | None = None
    """The model's positional arguments, in order. They replace those of a configFile."""


class Profiler(Settings):
    """The schedule and options of torch.profiler. One step is one call of the model."""

    wait: int = Field(0, ge=0, le=100_000)
    """Steps to skip before each cycle."""
    warmup: int = Field(1, ge=0, le=100_000)
    """Steps that are traced and thrown away before each cycle."""
    active: int = Field(5, ge=1, le=10_000)
    """Steps to record in each cycle."""
    repeat: int = Field(1, ge=1, le=100)
    """Number of cycles."""
    record_shapes: bool = True
    """Record operators' input shapes; FLOP/s needs them."""
    profile_memory: bool = True
    """Record each allocation."""
    with_stack: bool = False
    """Record Python stacks, for time by module and by source line. It slows the traced steps further."""


class Benchmark(Settings):
    """The timing that runs before the profiler is switched on."""

    rules = (
        Rule(
            "set durationSeconds or requests, not both",
            "!(has(self.durationSeconds) && has(self.requests))",
            lambda self: self.duration_seconds is None or self.requests is None,
        ),
    )

    duration_seconds: Annotated[float, Field(gt=0, le=3600)] | None = None
    """How long to measure after the warm-up; 3 when requests is not set either."""
    requests: Annotated[int, Field(ge=1, le=10_000_000)] | None = None
    """How many calls to measure after the warm-up."""
