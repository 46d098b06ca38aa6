"""The reported p50 against a plain loop, each in processes of its own, in turns."""

from statistics import median
from typing import Any

from .processes import model_of, plain_p50_ms, profile
from .results import show

_PAIRS = 9
_MODELS = {
    "TorchScript ResNet-18": model_of("scripted_resnet18", {"shape": [1, 3, 224, 224]}),
    "a model whose first 20 calls are slow": model_of("slow_at_first", {"shape": [64, 256]}),
}


def _ratio(model: dict[str, Any], ours_first: bool) -> float:
    plain = None if ours_first else plain_p50_ms(model)
    ours: float = profile(model=model)["benchmark"]["latencyMs"]["p50"]
    return ours / (plain or plain_p50_ms(model))


def compare(name: str, pairs: int) -> None:
    # By pairs, since a shared machine drifts by more than the target from one minute to the next.
    ratios = [_ratio(_MODELS[name], bool(turn % 2)) for turn in range(pairs)]
    show(f"{name} (pairs from {min(ratios):.2f} to {max(ratios):.2f})", 100 * abs(median(ratios) - 1), "%", at_most=3)


def main() -> None:
    for name in _MODELS:
        compare(name, _PAIRS)
