"""The reported p50 against a plain loop, each in processes of its own, in turns."""

from statistics import median

from .processes import model_of, plain_p50_ms, profile
from .results import show

_MODELS = {
    "TorchScript ResNet-18": model_of("scripted_resnet18", {"shape": [1, 3, 224, 224]}),
    "a model whose first 20 calls are slow": model_of("slow_at_first", {"shape": [64, 256]}),
}


def main() -> None:
    for name, model in _MODELS.items():
        pairs = [(profile(model=model)["benchmark"]["latencyMs"]["p50"], plain_p50_ms(model)) for _ in range(5)]
        ours, plain = map(median, zip(*pairs, strict=True))
        show(f"{name}: {ours:.4g} ms against {plain:.4g} ms", 100 * abs(ours / plain - 1), "%", at_most=3)
