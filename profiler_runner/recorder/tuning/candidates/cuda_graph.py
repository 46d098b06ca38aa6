"""Records a call's kernels once, and then launches them all at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ..fixed_shapes import checked_tensors, describe_inputs
from .change import Change, Subject


def as_cuda_graph(run: Callable[..., Any], inputs: list[Any]) -> Callable[..., Any]:
    static = tree_map_only(torch.Tensor, lambda tensor: tensor.clone().contiguous(), list(inputs))
    expected = describe_inputs(static)
    targets = checked_tensors(static, expected)
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(25):
            run(*static)
    with torch.cuda.graph(graph, stream=side):
        result = run(*static)

    @torch.no_grad()
    def replay(*inputs: object) -> object:
        for target, value in zip(targets, checked_tensors(list(inputs), expected), strict=True):
            target.copy_(value)
        graph.replay()
        return result

    vars(replay)["recorded"] = run  # The graph reads the model's weights, but does not keep them alive.
    return replay


def changes(subject: Subject) -> Iterator[Change]:
    if subject.on_gpu and subject.is_one_inference:
        note = "Inputs must have the examples' shapes, and each call overwrites the outputs of the last."
        yield Change("cuda-graphs", "launch", note, wrapper=as_cuda_graph)
