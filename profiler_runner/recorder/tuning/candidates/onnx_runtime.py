"""ONNX Runtime: on a CPU also with 8-bit products, and on a GPU with its CUDA or TensorRT provider."""

import importlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

from .change import Change, ModelFile, Subject

_GPU_PROVIDERS = {"cuda": "CUDAExecutionProvider", "tensorrt": "TensorrtExecutionProvider"}


def import_onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return importlib.import_module("onnxruntime")


def write_onnx(module: torch.nn.Module, tensors: tuple[torch.Tensor, ...], path: Path) -> None:
    # Only the older exporter takes TorchScript, and only as a whole.
    if is_script := any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        from torch.jit._trace import trace

        module = trace(module, tensors, check_trace=False)
    names = [f"input{position}" for position in range(len(tensors))]
    torch.onnx.export(module, tensors, str(path), input_names=names, dynamo=not is_script, verbose=False)


def write_int8_onnx(module: torch.nn.Module, tensors: tuple[torch.Tensor, ...], path: Path) -> None:
    import tempfile

    import_onnxruntime()
    quantize = importlib.import_module("onnxruntime.quantization").quantize_dynamic
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        write_onnx(module, tensors, exact := Path(folder, path.name))
        # The quantizer transposes some weights, and then trips over their recorded shapes.
        graph = importlib.import_module("onnx").load(exact)
        del graph.graph.value_info[:]
        # Its 8-bit convolutions are slower than those in float32. With the full range, sums overflow without VNNI.
        quantize(graph, path, op_types_to_quantize=["MatMul", "Gemm"], per_channel=True, reduce_range=True)


def read_onnx(path: Path, provider: str) -> Callable[..., list[torch.Tensor]]:
    runtime, device = import_onnxruntime(), "cpu" if provider == "CPUExecutionProvider" else "cuda"
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()  # Its own default ignores a container's CPU limit.
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Leaves the cores to others between calls.
    providers = [provider, "CUDAExecutionProvider"] if "Tensorrt" in provider else [provider]
    session = runtime.InferenceSession(str(path), options, providers)
    if provider not in session.get_providers():
        raise RuntimeError(f"ONNX Runtime could not start its {provider}; the log says why")
    used, results = {each.name for each in session.get_inputs()}, [each.name for each in session.get_outputs()]

    def call(*tensors: torch.Tensor) -> list[torch.Tensor]:
        binding = session.io_binding()
        for position, tensor in enumerate(tensors):
            if (name := f"input{position}") in used:
                element = torch.empty(0, dtype=tensor.dtype).numpy().dtype
                where = tensor.device.type, tensor.device.index or 0
                binding.bind_input(name, *where, element, tuple(tensor.shape), tensor.data_ptr())
        for name in results:
            binding.bind_output(name, device)
        if device == "cuda":
            torch.cuda.current_stream().synchronize()  # ONNX Runtime reads the inputs on a stream of its own.
        session.run_with_iobinding(binding)
        return [from_dlpack(output) for output in binding.get_outputs()]

    return call


def _change(name: str, provider: str, write: Callable[..., None] = write_onnx, **traits: Any) -> Change:
    return Change(
        name,
        "engine",
        "It switches ONNX Runtime's telemetry off.",
        needs=("onnxruntime", "onnx", "onnxscript"),
        file=ModelFile("model.onnx", write, partial(read_onnx, provider=provider)),
        **traits,
    )


def changes(subject: Subject) -> Iterator[Change]:
    if not subject.can_export or subject.workload.settings.precision == "bfloat16":
        return
    if not subject.on_gpu:
        on_cpu = partial(_change, provider="CPUExecutionProvider", keeps=(), includes=("float32",))
        yield on_cpu("onnx-runtime")
        if subject.has_free_precision:
            yield on_cpu("onnx-runtime-int8", write=write_int8_onnx, is_lossy=True)
        return
    for name, provider in _GPU_PROVIDERS.items():
        change = _change(f"onnx-runtime-{name}", provider, keeps=("float16",), is_slow=name == "tensorrt")
        if change.missing or provider in import_onnxruntime().get_available_providers():
            yield change
