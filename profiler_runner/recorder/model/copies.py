"""A copy of a model that costs no memory for its weights. Tuning copies this function into tuned.py."""

import copy
from typing import Any

import torch


def own_copy(model: Any) -> Any:
    """It shares the weights' memory until a change converts them, and the caller's model stays as it is."""
    plain = (each for each in model.parameters() if type(each) is torch.nn.Parameter)
    ready: dict[int, Any] = {id(each): torch.nn.Parameter(each.data, each.requires_grad) for each in plain}
    # deepcopy refuses a result of autograd, such as a stored activation.
    stored = (each for module in model.modules() for each in vars(module).values() if isinstance(each, torch.Tensor))
    ready |= {id(each): each.detach().clone() for each in stored if not each.is_leaf}
    return copy.deepcopy(model, ready)
