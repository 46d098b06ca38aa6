"""The GPU's targets, in short, for `make test-gpu`. `timing`, `hook` and `tuning` are their long forms."""

from . import hook, timing, tuning
from .results import show


def main() -> None:
    timing.compare("TorchScript ResNet-18", pairs=2)
    hook.main()
    for name, model in tuning.ON_A_GPU.items():
        best = tuning.tune(model, seconds=40)
        show(f"{name}: {best['name']}", best["speedup"], "x", at_least=2)
