"""What tuning gains, and whether the gain holds in new processes."""

from statistics import median
from typing import Any

import torch

from .processes import model_of, plain_p50_ms, profile
from .results import show

_RESNET18 = model_of("scripted_resnet18", {"shape": [1, 3, 224, 224]})
ON_A_GPU = {
    "TorchScript ResNet-18, batch 1": _RESNET18,
    "BERT-base, batch 32": model_of("bert_base", {"dtype": "int64", "shape": [32, 128], "min": 0, "max": 30000}),
    "ResNet-50 training, batch 64": model_of("resnet50", {"shape": [64, 3, 224, 224]}, mode="Training"),
}
_BY_HAND = {
    "bfloat16": "import torch; model.to(torch.bfloat16); run = lambda images: model(images.bfloat16())",
    "channels-last": "import torch; model.to(memory_format=torch.channels_last)",
    "freezing": "import torch; run = torch.jit.freeze(model)",
    "optimize_for_inference": "import torch; run = torch.jit.optimize_for_inference(model)",
    "oneDNN fusion": "import torch; torch.jit.enable_onednn_fusion(True); run = torch.jit.freeze(model)",
}


def tune(model: dict[str, Any], seconds: int = 600) -> Any:
    """The best setting at the model's own batch size."""
    tuning = {"enabled": True, "batchSizes": model["inputs"][0]["shape"][:1], "timeLimitSeconds": seconds}
    return profile(model=model, tuning=tuning)["tuning"]["best"]


def main() -> None:
    on_gpu = torch.cuda.is_available()
    if not on_gpu:
        print("No GPU here, so the GPU targets are not measured.")
    for name, model in (ON_A_GPU if on_gpu else {"TorchScript ResNet-18 on the CPU": _RESNET18}).items():
        best = tune(model)
        turns = [(plain_p50_ms(model), plain_p50_ms(model, best["code"])) for _ in range(1 if on_gpu else 3)]
        original, tuned = map(median, zip(*turns, strict=True))
        goal = 2.0
        if not on_gpu:
            by_hand = {change: original / plain_p50_ms(model, code) for change, code in _BY_HAND.items()}
            show(f"{name}: best by hand, {max(by_hand, key=by_hand.__getitem__)}", goal := max(by_hand.values()), "x")
        show(f"{name}: {best['name']}", best["speedup"], "x", at_least=round(goal, 2))
        again = original / tuned
        show(f"{name}: against {again:.2f}x in new processes", 100 * abs(best["speedup"] / again - 1), "%", at_most=10)
