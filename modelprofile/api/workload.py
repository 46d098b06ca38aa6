"""The part of the spec that says what to profile and how; it applies with or without a cluster."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from .base import Rule, Settings, exactly_one_of, needs

FilePath = Annotated[str, Field(min_length=1, max_length=1024)]
BatchSize = Annotated[int, Field(ge=1, le=10_000_000)]
FloatDtype = Literal["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
Dtype = Literal[FloatDtype, "int8", "uint8", "int16", "int32", "int64", "bool"]
Goal = Literal["Latency", "Throughput"]


def _json_object(text: str) -> str:
    try:
        if isinstance(json.loads(text), dict):
            return text
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON: {error}") from None
    raise ValueError("it must be a JSON object, with a key for each argument")


class Input(Settings):
    """One tensor that the model is called with."""

    rules = (
        exactly_one_of("shape", "file"),
        needs("key", "file"),
        Rule(
            "keyword needs name or partOf",
            "!has(self.keyword) || has(self.name) || has(self.partOf)",
            lambda self: self.keyword is None or self.name is not None or self.part_of is not None,
        ),
        Rule(
            "shape takes positive sizes, and -1 for the batch size",
            "!has(self.shape) || !(0 in self.shape)",
            lambda self: 0 not in (self.shape or ()),
        ),
        Rule(
            "set min and max together, with min at most max",
            "has(self.min) == has(self.max) && (!has(self.min) || self.min <= self.max)",
            lambda self: (self.min is None) == (self.max is None) and (self.min is None or self.min <= self.max),
        ),
    )

    name: Annotated[str, Field(max_length=253)] | None = None
    """When every input has the name of one of the model's parameters, they are passed by name; otherwise in order."""
    part_of: Annotated[str, Field(max_length=253, pattern=r"^[^.]+(\.[^.]+)*$")] | None = None
    """The argument that this tensor goes into: a dictionary with name as its key, or without a name a list. Dots lead
    further in, as in `targets.0`."""
    keyword: bool | None = None
    """Pass this input by name, or by position, whatever the model's parameters are called."""
    dtype: Dtype | None = None
    """Element type: float32 when absent, or a file's own."""
    shape: Annotated[list[Annotated[int, Field(ge=-1)]], Field(max_length=16)] | None = None
    """Size of each dimension; -1 stands for model.batchSize."""
    min: float | None = None
    """Lowest random value. Without a range, floats are standard normal, booleans and inputs named like `mask` are one,
    and other integers are zero, which any embedding table accepts."""
    max: float | None = None
    """Highest random value, included."""
    file: FilePath | None = None
    """A real tensor, or a dictionary or list of them, from torch.save or a .npy or .safetensors file."""
    key: Annotated[str, Field(max_length=253)] | None = None
    """Which tensor of a file that holds several; name when absent."""


class Generation(Settings):
    """Time a language model's generate() instead of one forward pass."""

    new_tokens: int = Field(32, ge=1, le=100_000)
    """Tokens to generate for each prompt."""


class Model(Settings):
    """The model to profile. Files may also be s3://, gs:// or az:// URLs."""

    rules = (
        exactly_one_of("path", "config_file", "factory", "hugging_face"),
        needs("factory", "inputs"),
        needs("kwargs", "factory"),
        needs("kwargs_json", "factory"),
        Rule(
            "set kwargs or kwargsJson, not both",
            "!(has(self.kwargs) && has(self.kwargsJson))",
            lambda self: self.kwargs is None or self.kwargs_json is None,
        ),
        needs("weights", "factory"),
        needs("generate", "hugging_face"),
        needs("sequence_length", "hugging_face"),
        Rule(
            "generate needs mode Inference",
            "!has(self.generate) || self.mode == 'Inference'",
            lambda self: self.generate is None or self.mode == "Inference",
        ),
    )

    path: FilePath | None = None
    """A file from torch.jit.save, from torch.export.save, or from torch.save of a whole module."""
    config_file: FilePath | None = None
    """Kubeflow Arena's config.json, which names the model file and its inputs."""
    factory: Annotated[FilePath, Field(pattern=r"^.+:[A-Za-z_][A-Za-z0-9_.]*$")] | None = None
    """A callable that returns the model: `/code/nets.py:build` or `package.module:build`."""
    kwargs: dict[str, Any] | None = None
    """Keyword arguments for the factory. Kubernetes drops nulls, stores 1.0 as 1 and sorts keys: see kwargsJson."""
    kwargs_json: Annotated[str, Field(max_length=65536), AfterValidator(_json_object)] | None = None
    """The same as JSON text, such as `'{"weights": null, "p": 1.0}'`."""
    weights: FilePath | None = None
    """A state dict or safetensors file to load into the factory's model."""
    hugging_face: FilePath | None = None
    """A Transformers model: its name on the hub, or a folder."""
    sequence_length: Annotated[int, Field(ge=1, le=10_000_000)] | None = None
    """Tokens in each text that is made up for a huggingFace model; 128 when absent."""
    generate: Generation | None = None
    inputs: Annotated[list[Input], Field(min_length=1, max_length=64)] | None = None
    """The model's arguments. They replace those that a configFile, an exported program or a huggingFace model gives."""
    batch_size: BatchSize | None = None
    """Samples in a call. It replaces each -1 in the shapes or, without any, the first dimension that the inputs share.
    When absent it is 1 for -1, and otherwise the first input's first dimension if it has two or more."""
    mode: Literal["Inference", "Training"] = "Inference"
    """A Training step is a forward pass, a made-up loss, a backward pass and an optimizer step."""
    optimizer: Literal["SGD", "AdamW"] | None = None
    """The optimizer of a Training step; SGD with momentum when absent."""
    precision: Literal["tf32", "bfloat16", "float16"] | None = None
    """As saved when absent. Inference converts the weights, and Training uses autocast."""


class Script(Settings):
    """A program to profile as it is, with no profiler code in it."""

    command: Annotated[list[Annotated[str, Field(max_length=8192)]], Field(min_length=1, max_length=256)]
    """The program and its arguments. No shell reads them."""
    working_dir: FilePath | None = None
    """Where it starts."""
    launcher: Literal["None", "Torchrun"] = "None"
    """None runs the command once on each node; Torchrun runs it once for each GPU."""
    steps: Literal["Auto", "Optimizer", "Forward", "Window"] = "Auto"
    """What ends a step. Auto takes optimizer steps, else outermost forward calls, else a window of time."""
    run_to_end: bool = False
    """Watch the script to its end, instead of stopping it."""
    batch_size: BatchSize | None = None
    """Samples in one rank's step; taken from its DataLoader or its model's inputs when absent."""
    hang_seconds: int = Field(300, ge=1, le=366 * 86400)
    """End the run as Hung when no step has ended and no rank has moved for this long. Not with runToEnd."""


class Profiler(Settings):
    """The schedule and options of torch.profiler."""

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
    """Record Python stacks, for time by module and by source. It slows the traced steps further."""


class Benchmark(Settings):
    """The timing, which runs without the profiler."""

    rules = (
        Rule(
            "set durationSeconds or requests, not both",
            "!(has(self.durationSeconds) && has(self.requests))",
            lambda self: self.duration_seconds is None or self.requests is None,
        ),
    )

    duration_seconds: Annotated[float, Field(gt=0, le=3600)] | None = None
    """How long to measure after the warm-up. Without it or requests, 3 for a model and 30 for a script."""
    requests: Annotated[int, Field(ge=1, le=10_000_000)] | None = None
    """How many calls, or steps of a script, to measure after the warm-up."""
    concurrency: int = Field(1, ge=1, le=1024)
    """Threads that call the model at once, each on a CUDA stream; torch has 32, which further threads share."""


class Tuning(Settings):
    """Try the usual optimisations, and report the best one that leaves the outputs as they were."""

    enabled: bool = False
    """Whether to tune, after the model has been profiled as it is."""
    goal: Goal = "Latency"
    """What the best setting is best at."""
    batch_sizes: Annotated[list[BatchSize], Field(max_length=32)] = []
    """Other batch sizes to try; 2, 4, 8 and 16 times the model's own when empty."""
    time_limit_seconds: int = Field(600, ge=1, le=86400)
    """How long tuning may take. The report lists what did not fit."""
    tolerance: float = Field(0.02, ge=0, le=1)
    """The largest error that still counts as the same outputs, as a share of their spread."""
    price_per_hour: Annotated[float, Field(gt=0, le=1e9)] | None = None
    """What the run's hardware costs, for the cost of a million samples. It applies without tuning too."""
