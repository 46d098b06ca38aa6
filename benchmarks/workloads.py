"""Models for the benchmarks. Run as a program, it is the plain timing loop that the recorder is held against."""

import json
import statistics
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from torch.jit._script import script  # torch 2.16 has no public name for it.

sys.path.insert(0, str(Path(__file__).parents[1] / "examples" / "resnet18"))
import resnet

warnings.filterwarnings("ignore", message=".*torch.jit.*")


def scripted_resnet18() -> torch.nn.Module:
    return script(resnet.resnet18().eval())


def resnet50() -> torch.nn.Module:
    return resnet.resnet50()


def bert_base() -> torch.nn.Module:
    import transformers

    return transformers.BertModel(transformers.BertConfig())


def perceptron(layers: int = 10) -> torch.nn.Module:
    return torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(layers)))


def slow_at_first() -> torch.nn.Module:
    model, calls = perceptron(), iter(range(20))
    model.register_forward_pre_hook(lambda *_: None if next(calls, None) is None else time.sleep(0.2))
    return model


def plain_loop(settings: dict[str, Any]) -> float:
    device, training = "cuda" if torch.cuda.is_available() else "cpu", settings.get("mode") == "Training"
    model = globals()[settings["factory"].rpartition(":")[2]](**settings.get("kwargs", {})).to(device).train(training)
    inputs = [
        torch.randint(each["max"], each["shape"], device=device)
        if "max" in each
        else torch.randn(each["shape"], device=device)
        for each in settings["inputs"]
    ]
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-7, momentum=0.9) if training else None
    torch.set_grad_enabled(training)

    def call() -> float:
        began = time.perf_counter()
        output = model(*inputs)
        if optimizer:
            output.float().square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - began

    for _ in range(50):
        call()
    times, until = [], time.perf_counter() + 3
    while time.perf_counter() < until:
        times.append(call())
    return 1000 * statistics.median(times)


if __name__ == "__main__":
    print(plain_loop(json.loads(sys.argv[1])))
