"""Tuning hands the source of this function to the user, so it may use only `torch`."""

from collections.abc import Callable
from typing import Any

import torch


def as_cuda_graph(run: "Callable[..., Any]", inputs: "list[Any]") -> "Callable[..., Any]":
    """Needs inputs of these shapes; each call overwrites the result of the last."""
    from torch.utils._pytree import tree_leaves, tree_map_only

    static = tree_map_only(torch.Tensor, torch.clone, list(inputs))
    targets = tree_leaves(static)
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.no_grad(), torch.cuda.stream(side):
        for _ in range(25):
            run(*static)
    with torch.no_grad(), torch.cuda.graph(graph, stream=side):
        result = run(*static)

    def replay(*inputs: object) -> object:
        for target, value in zip(targets, tree_leaves(inputs), strict=True):
            if isinstance(target, torch.Tensor):
                target.copy_(value)
        graph.replay()
        return result

    return replay
