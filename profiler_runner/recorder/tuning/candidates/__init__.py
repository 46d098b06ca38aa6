"""The changes that tuning can make. Each file has the functions that go into tuned.py, and says when they apply."""

from . import (
    aot_inductor,
    attention,
    compiling,
    convolutions,
    cuda_graph,
    float16_weights,
    int8,
    onnx_runtime,
    packed_linear,
    precision,
    static_cache,
    threads,
    torchscript,
)
from .change import Change, Subject

# In the order in which their steps have to be applied.
_FILES = (
    attention,
    precision,
    convolutions,
    threads,
    packed_linear,
    float16_weights,
    int8,
    torchscript,
    onnx_runtime,
    aot_inductor,
    compiling,
    static_cache,
    cuda_graph,
)


def applicable_changes(subject: Subject) -> list[Change]:
    return [change for file in _FILES for change in file.changes(subject)]
