"""Whether two runs of a model gave the same answers."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ..model.steps import output_tensors

_MOST_VALUES = 1 << 22
_OUTLIER = 1000


def sample_outputs(run: Callable[..., Any], input_sets: list[list[Any]]) -> list[torch.Tensor]:
    """Each output, flattened and joined over the sets of inputs; a large one is thinned out."""
    results = []
    for inputs in input_sets:
        torch.manual_seed(0)
        with torch.no_grad():
            copies = tree_map_only(torch.Tensor, torch.clone, inputs)
            flat = [each.flatten() for each in output_tensors(run(*copies))]
            results.append([each[:: math.ceil(len(each) / _MOST_VALUES) | 1].to("cpu", copy=True) for each in flat])
    return [torch.cat(same) for same in zip(*results, strict=True)]


def output_error(expected: list[torch.Tensor], actual: list[torch.Tensor]) -> float:
    """The worst output's error; infinite where there is nothing that could be compared."""
    if not expected or [each.shape for each in expected] != [each.shape for each in actual]:
        return math.inf
    return max(map(_error, expected, actual))


def _error(expected: torch.Tensor, actual: torch.Tensor) -> float:
    if not (expected.is_floating_point() or expected.is_complex()):
        return 0.0 if torch.equal(expected, actual) else math.inf
    wide = torch.complex128 if expected.is_complex() else torch.float64
    expected, actual, finite = expected.to(wide), actual.to(wide), expected.isfinite()
    special = [torch.where(each.isnan(), 0, each)[~finite] for each in (expected, actual)]
    if not torch.equal(finite, actual.isfinite()) or not torch.equal(*special) or (len(finite) and not finite.any()):
        return math.inf
    expected, differences = expected[finite], (actual - expected)[finite].abs()
    if not differences.any():
        return 0.0
    # Against the spread, not the size: next to a large constant part, even a ruined signal is a small error.
    spread = float((expected - expected.mean()).norm() or expected.norm())
    # Nor may a few huge values, such as masked logits, hide the rest: the same again, of the values without them.
    usual = expected.abs() <= _OUTLIER * expected.abs().kthvalue(len(expected) // 10 + 1).values.clamp(min=1)
    usual_spread = float((expected[usual] - expected[usual].mean()).norm())
    among_usual = float(differences[usual].norm()) / usual_spread if usual_spread else 0.0
    return max(float(differences.norm()) / spread, among_usual) if spread else math.inf
