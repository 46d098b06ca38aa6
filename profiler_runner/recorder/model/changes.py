"""Ways to run a model faster, as Python source. This very source is measured, so what we print is what works."""

import inspect
import os
import shutil
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .cuda_graph import as_cuda_graph
from .workload import Workload

_CAPTURE = f"{inspect.getsource(as_cuda_graph)}\nrun = as_cuda_graph(run, inputs)"


@dataclass(frozen=True)
class Change:
    name: str
    group: str
    """Changes of one group exclude each other."""
    setup: str = ""
    float_input: str = ""
    """An argument of .to() for each floating-point input."""
    image_input: str = ""
    """The same, for those of four dimensions."""
    context: str = ""
    wrapper: str = ""


def precision_change(name: str, workload: Workload) -> Change:
    if name == "tf32":
        return Change(name, "precision", 'torch.set_float32_matmul_precision("high")')
    if not workload.can_convert_weights:
        return Change(name, "precision", context=f'torch.autocast("{workload.device.type}", dtype=torch.{name})')
    return Change(name, "precision", f"model = model.to(torch.{name})", float_input=f"torch.{name}")


def applicable_changes(workload: Workload) -> list[Change]:
    """In the order in which they have to be applied."""
    model, on_gpu = workload.model, workload.device.type == "cuda"
    is_module, is_script = isinstance(model, torch.nn.Module), isinstance(model, torch.jit.ScriptModule)
    weights = list(model.parameters()) if is_module else []
    is_ampere = on_gpu and torch.cuda.get_device_capability()[0] >= 8
    dtypes, is_as_saved = {each.dtype for each in weights}, workload.settings.precision is None
    is_float32 = is_as_saved and not dtypes & {torch.bfloat16, torch.float16}
    # Before Ampere, bfloat16 is emulated, without Tensor Cores.
    is_emulated = is_as_saved and torch.bfloat16 in dtypes and not is_ampere
    has_convolutions, is_one_call = any(each.dim() == 4 for each in weights), not workload.generation
    can_freeze = is_script and not workload.is_training
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = sorted({1, torch.get_num_threads() // 2, cores} - {0, torch.get_num_threads()})
    channels_last, freeze = "memory_format=torch.channels_last", "model = torch.jit.freeze(model.eval())"
    compiles = is_one_call and not is_script and bool(shutil.which("g++") or shutil.which("c++"))
    options = [
        (is_float32 and is_ampere, precision_change("tf32", workload)),
        (is_float32 and (is_ampere or not on_gpu), precision_change("bfloat16", workload)),
        # Training in float16 needs loss scaling, which is more than a few lines.
        ((is_float32 or is_emulated) and on_gpu and not workload.is_training, precision_change("float16", workload)),
        (has_convolutions, Change("channels-last", "layout", f"model = model.to({channels_last})", "", channels_last)),
        (has_convolutions and on_gpu, Change("cudnn-autotune", "cudnn", "torch.backends.cudnn.benchmark = True")),
        (can_freeze, Change("freeze", "compiler", freeze)),
        (
            can_freeze,
            Change("optimize-for-inference", "compiler", "model = torch.jit.optimize_for_inference(model.eval())"),
        ),
        (
            can_freeze and not on_gpu,
            Change("onednn-fusion", "compiler", f"torch.jit.enable_onednn_fusion(True)\n{freeze}"),
        ),
        (compiles, Change("compile", "compiler", "model = torch.compile(model)")),
        (
            compiles and on_gpu and workload.is_training,
            Change("compile-with-cuda-graphs", "compiler", 'model = torch.compile(model, mode="reduce-overhead")'),
        ),
        (on_gpu and is_one_call and not workload.is_training, Change("cuda-graphs", "launch", wrapper=_CAPTURE)),
        *((not on_gpu, Change(f"threads-{count}", "threads", f"torch.set_num_threads({count})")) for count in threads),
    ]
    return [change for applies, change in options if applies]


def own_changes(workload: Workload) -> list[Change]:
    """What the spec itself asks for."""
    return [precision_change(workload.settings.precision, workload)] if workload.settings.precision else []


def write_source(workload: Workload, changes: list[Change], inputs: list[Any]) -> str:
    arguments = workload.inputs.arguments
    converted = [_converted(each.name, value, changes) for each, value in zip(arguments, inputs, strict=True)]
    body = [f"{each.name} = {new}" for each, new in zip(arguments, converted, strict=True) if new != each.name]
    passed = [each.name for each in arguments if not each.by_name]
    passed += [f"{each.name}={each.name}" for each in arguments if each.by_name]
    passed += [f"{name}={value!r}" for name, value in workload.generation.items()]
    call = f"return model{'.generate' if workload.generation else ''}({', '.join(passed)})"
    context = next((change.context for change in changes if change.context), None)
    body += [f"with {context}:", f"    {call}"] if context else [call]
    function = f"def run({', '.join(each.name for each in arguments)}):\n" + textwrap.indent("\n".join(body), "    ")
    setup = "\n".join(change.setup for change in changes if change.setup)
    wrappers = (change.wrapper.strip() for change in changes)
    return "\n\n".join(filter(None, ("import torch", setup, function, *wrappers))) + "\n"


def _converted(name: str, value: Any, changes: list[Change]) -> str:
    """An expression for the input `name` as the changed model needs it."""
    if isinstance(value, torch.Tensor):
        conversions = [change.float_input or (change.image_input if value.dim() == 4 else "") for change in changes]
        is_converted = value.is_floating_point() and any(conversions)
        return f"{name}.to({', '.join(filter(None, conversions))})" if is_converted else name
    # A list may have another length at the next call, so its tensors are not spelt out. Their layout is left alone.
    dtype = next((change.float_input for change in changes if change.float_input), None)
    if not dtype or not any(isinstance(leaf, torch.Tensor) and leaf.is_floating_point() for leaf in tree_leaves(value)):
        return name
    convert = f"lambda tensor: tensor.to({dtype}) if tensor.is_floating_point() else tensor"
    return f"torch.utils._pytree.tree_map_only(torch.Tensor, {convert}, {name})"


def apply_source(source: str, model: Any, inputs: list[Any]) -> Callable[..., Any]:
    namespace = {"model": model, "inputs": inputs}
    exec(compile(source, "<modelprofile>", "exec"), namespace)
    run: Callable[..., Any] = namespace["run"]
    return run
