"""What a few lines by hand gain, timed in turns with a tuned.py: python -m benchmarks.by_hand MODEL_JSON FOLDER

It shares no code with tuning, and prints each way's median time and its error as JSON.
"""

import copy
import json
import os
import runpy
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
_ROUNDS = 7


def onnx_runtime(model: Any, inputs: dict[str, torch.Tensor], folder: Path, int8: bool) -> Callable[..., Any]:
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    class First(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *values: torch.Tensor) -> Any:
            return self.model(**dict(zip(inputs, values, strict=True)))[0]

    path = folder / "by-hand.onnx"
    if not path.exists():
        torch.onnx.export(First().eval(), tuple(inputs.values()), path, input_names=list(inputs), verbose=False)
    if int8:
        import onnx

        graph = onnx.load(path)
        del graph.graph.value_info[:]
        quantize_dynamic(graph, path := folder / "by-hand-int8.onnx", op_types_to_quantize=["MatMul", "Gemm"])
    session = onnxruntime.InferenceSession(path)
    return lambda **given: [torch.from_numpy(session.run(None, {key: each.numpy() for key, each in given.items()})[0])]


def compiled_generation(model: Any) -> Any:
    model = copy.deepcopy(model)
    model.generation_config.cache_implementation = "static"
    model.generation_config.compile_config = transformers.CompileConfig(mode="default")
    model.generation_config.compile_config._compile_all_devices = True
    return model


def ways(settings: dict[str, Any], inputs: dict[str, torch.Tensor], folder: Path) -> dict[str, Callable[[], Any]]:
    """Each builds a function of the inputs."""
    kind = transformers.AutoConfig.from_pretrained(settings["huggingFace"]).architectures[0]
    model = getattr(transformers, kind).from_pretrained(settings["huggingFace"]).eval()
    in_float32 = copy.deepcopy(model).float()
    int8 = partial(torch.ao.quantization.quantize_dynamic, in_float32, {torch.nn.Linear})
    options: dict[str, Any] = {}
    if generate := settings.get("generate"):
        options = dict.fromkeys(("min_new_tokens", "max_new_tokens"), generate["newTokens"])
        options |= {"do_sample": False, "num_beams": 1}
        result = {
            "eager": lambda: partial(model.generate, **options),
            "torch.compile": lambda: partial(compiled_generation(model).generate, **options),
            "int8": lambda: partial(int8().generate, **options),
        }
    else:
        result = {
            "eager": lambda: model,
            "torch.compile": lambda: torch.compile(model),
            "int8": int8,
            "ONNX Runtime": partial(onnx_runtime, in_float32, inputs, folder, int8=False),
            "ONNX Runtime, int8": partial(onnx_runtime, in_float32, inputs, folder, int8=True),
        }
    tuned = next(folder.glob("*/tuned/tuned.py"), None)
    if not tuned:
        return result | {"tuned": result["eager"]}
    return result | {"tuned": lambda: partial(runpy.run_path(str(tuned))["load"](model), **options)}


def error_of(expected: torch.Tensor, actual: torch.Tensor) -> float:
    """Tuning's measure for scores; for a text, 0 when it is the same."""
    if not expected.is_floating_point():
        return float(not torch.equal(expected, actual))
    return float((actual.float() - expected.float()).norm() / (expected.float() - expected.float().mean()).norm())


@torch.no_grad()
def main(settings: dict[str, Any], folder: Path) -> None:
    samples = torch.load(settings["inputs"][0]["file"])
    batches = [{name: values[at : at + 1] for name, values in samples.items()} for at in range(4)]
    runs, outputs = {}, {}
    for name, build in ways(settings, batches[0], folder).items():
        try:
            run = build()
            outputs[name], runs[name] = torch.cat([run(**batch)[0] for batch in batches]), run
        except Exception as error:
            print(f"By hand, {name} failed: {str(error)[:200]}", file=sys.stderr)
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(_ROUNDS):
        for name, run in runs.items():
            time.sleep(0.05)  # For the last one's threads to stop spinning.
            calls, until = [], time.perf_counter() + 0.2
            while (began := time.perf_counter()) < until:
                run(**batches[0])
                calls.append(time.perf_counter() - began)
            times[name].append(statistics.median(calls))
    print(
        json.dumps({name: [statistics.median(times[name]), error_of(outputs["eager"], outputs[name])] for name in runs})
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(json.loads(sys.argv[1]), Path(sys.argv[2]))
