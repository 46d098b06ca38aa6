"""Whether two runs of a model gave the same answers."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

_MOST_VALUES = 1 << 20
_MOST_SCORES = 1 << 11
_OUTLIER = 1000


@dataclasses.dataclass
class Sample:
    """Of one call."""

    values: dict[str, torch.Tensor]
    """Each output, flattened; a large one is thinned out."""
    top_classes: torch.Tensor | None


def named_tensors(output: Any, path: str = "") -> dict[str, torch.Tensor]:
    """Each under the Python that reaches it, such as `['logits']`."""
    if isinstance(output, torch.Tensor):
        return {path: output}
    parts = {}
    if isinstance(output, Mapping):
        parts = {f"[{key!r}]": value for key, value in output.items()}
    elif isinstance(output, list | tuple):
        parts = {f"[{position}]": value for position, value in enumerate(output)}
    elif dataclasses.is_dataclass(output):
        parts = {f".{field.name}": getattr(output, field.name) for field in dataclasses.fields(output)}
    return {name: tensor for step, part in parts.items() for name, tensor in named_tensors(part, path + step).items()}


def call_on_copies(run: Callable[..., Any], inputs: list[Any], **options: Any) -> Any:
    torch.manual_seed(0)
    with torch.no_grad():
        return run(*tree_map_only(torch.Tensor, torch.clone, inputs), **options)


def sample_of(output: Any) -> Sample:
    tensors = named_tensors(output)
    only = tensors.get("")
    scores = only if only is not None and only.dim() == 2 else tensors.get("['logits']")
    has_classes = scores is not None and scores.is_floating_point() and scores.dim() > 1 and scores.shape[-1] > 1
    values = {name: _thinned(tensor.flatten(), _MOST_VALUES) for name, tensor in tensors.items()}
    return Sample(values, scores.argmax(-1).flatten().cpu() if scores is not None and has_classes else None)


def sample_generation(run: Callable[..., Any], inputs: list[Any], original: Sample | None) -> Sample:
    """The scores of each token. One other token would change all that follow, so it is held to the original's text."""
    scores: list[torch.Tensor] = []
    tops: list[torch.Tensor] = []

    def record(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        scores.append(_thinned(logits.float().log_softmax(-1), _MOST_SCORES).flatten())
        tops.append(logits.argmax(-1).cpu())
        if not original or original.top_classes is None:
            return logits
        chosen = original.top_classes.view(-1, len(logits))[len(tops) - 1].to(logits.device)
        return torch.full_like(logits, -math.inf).scatter(1, chosen[:, None], 0)

    call_on_copies(run, inputs, logits_processor=[record])
    return Sample({"scores": torch.cat(scores)}, torch.cat(tops))


def _thinned(values: torch.Tensor, most: int) -> torch.Tensor:
    return values[..., :: math.ceil(values.shape[-1] / most) | 1].to("cpu", copy=True)


def compare(expected: list[Sample], actual: list[Sample]) -> tuple[float, float | None]:
    """The error, and the share of top classes that are the same."""
    if [list(each.values) for each in expected] != [list(each.values) for each in actual]:
        return math.inf, None
    joined = [
        [torch.cat([each.values[name] for each in side]) for name in side[0].values] for side in (expected, actual)
    ]
    error = output_error(*joined)
    old, new = ([each.top_classes for each in side if each.top_classes is not None] for side in (expected, actual))
    return error, float((torch.cat(old) == torch.cat(new)).double().mean()) if old and math.isfinite(error) else None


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
