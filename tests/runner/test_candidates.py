"""Each change's file, written and imported in this process."""

import ast
import runpy
import sys
from functools import partial

import pytest
import torch
import transformers
from torch.jit._script import script

from profiler_runner.recorder.contract import Environment, Generation, Input, Model, Peaks, Recording
from profiler_runner.recorder.model.arguments import described_arguments
from profiler_runner.recorder.model.hugging_face import generation_options
from profiler_runner.recorder.model.inputs import Inputs
from profiler_runner.recorder.model.workload import Workload
from profiler_runner.recorder.tuning.candidates import Subject, applicable_changes, onnx_runtime
from profiler_runner.recorder.tuning.messages import Option, Options
from profiler_runner.recorder.tuning.order import Order
from profiler_runner.recorder.tuning.reference import record_reference
from profiler_runner.recorder.tuning.tuned_file import TunedFile
from tests.workloads.models import TakesList

pytestmark = pytest.mark.filterwarnings("ignore")
CPU, IMAGES = torch.device("cpu"), Input(shape=[16, 16, 16, 16])
TOKENS = Input("input_ids", dtype="int64", shape=[2, 8], min=1, max=99, keyword=True)
SMALL = {"vocab_size": 100, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def workload_of(model, *inputs, device=CPU, generation=None, **settings):
    arguments = described_arguments(list(inputs), model)
    return Workload(model.eval(), Inputs(arguments, None, device), device, Model(**settings), generation or {})


def convolutions():
    blocks = [(torch.nn.Conv2d(16, 16, 3, padding=1), torch.nn.BatchNorm2d(16), torch.nn.ReLU()) for _ in range(3)]
    layers = [layer for block in blocks for layer in block]
    return torch.nn.Sequential(*layers, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(16, 9))


def encoder():
    config = transformers.BertConfig(**SMALL, intermediate_size=64, num_labels=7, attn_implementation="eager")
    return transformers.BertForSequenceClassification(config)


def decoder():
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**SMALL, bos_token_id=0, eos_token_id=0))


def generating():
    return workload_of(model := decoder(), TOKENS, generation=generation_options(model, Generation(4)))


WORKLOADS = {
    "convolutions": lambda: workload_of(convolutions(), IMAGES),
    "script": lambda: workload_of(script(convolutions().eval()), IMAGES),
    "encoder": lambda: workload_of(encoder(), TOKENS),
    "half": lambda: workload_of(encoder().bfloat16(), TOKENS),
    "decoder": lambda: workload_of(decoder(), TOKENS),
    "generating": generating,
    "list": lambda: workload_of(TakesList(), *[Input(part_of="rows", shape=[5, 16])] * 3),
}


def changes_of(workload):
    return {change.name: change for change in applicable_changes(Subject(workload))}


def switches():
    inductor = sys.modules.get("torch._inductor.config")
    return (
        torch.get_num_threads(),
        torch.is_grad_enabled(),
        torch.jit.onednn_fusion_enabled(),
        torch.get_float32_matmul_precision(),
        torch.backends.cudnn.benchmark,
        bool(inductor and inductor.freezing),
    )


def tuned_run(workload, changes, folder):
    reference = record_reference(workload, workload.inputs.batch_size, 0, False)
    inputs, has_file = reference.input_sets[0], any(change.file for change in changes)
    file = TunedFile(workload, changes, inputs, workload.model(*inputs) if has_file else None)
    (folder / "tuned.py").write_text(source := file.text("Usage."))
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert not any("profile" in ast.unparse(node) or getattr(node, "level", 0) for node in imports)
    tuned = runpy.run_path(str(folder / "tuned.py"))
    if has_file:
        tuned["export"](workload.model, inputs)
    return partial(tuned["load"](workload.model, inputs), **workload.generation), reference


@pytest.mark.parametrize(
    ("workload", "names", "most_error"),
    [
        ("convolutions", "bfloat16 channels-last", 0.05),
        ("convolutions", "mixed-bfloat16", 0.05),
        ("convolutions", "aot-inductor", 1e-4),
        ("list", "bfloat16", 0.05),
        ("list", "onnx-runtime", 1e-4),
        ("script", "freeze", 1e-4),
        ("script", "optimize-for-inference", 1e-4),
        ("script", "channels-last onednn-fusion", 1e-4),
        ("script", "onnx-runtime", 1e-4),
        ("encoder", "fused-attention", 1e-4),
        ("encoder", "packed-linear", 1e-4),
        ("encoder", "float16-weights", 0.01),
        ("encoder", "int8", 0.1),
        ("encoder", "onnx-runtime-int8", 0.1),
        ("half", "float32 onnx-runtime", 0.05),
        ("decoder", "onnx-runtime", 1e-4),
        ("generating", "packed-linear", 1e-4),
        ("generating", "float16-weights", 0.01),
        ("generating", "bfloat16", 0.05),
        ("generating", "static-cache-compile", 1e-4),
    ],
)
def test_a_change_keeps_the_outputs_and_touches_nothing_else(tmp_path, workload, names, most_error):
    torch.manual_seed(0)
    workload, before = WORKLOADS[workload](), switches()
    changes = [changes_of(workload)[name] for name in names.split()]
    run, reference = tuned_run(workload, changes, tmp_path)
    for _ in range(2):  # TorchScript optimises as it goes.
        compared = reference.judge(run)
    assert compared.error < most_error and (compared.top_class_agreement or 1) > 0.7
    assert compared.error > 0 or most_error < 0.01
    assert switches() == before
    assert record_reference(workload, workload.inputs.batch_size, 0, False).judge(run).error < most_error
    if not workload.generation:
        inputs = reference.input_sets[0]
        assert type(run(*inputs)) is type(workload.model(*inputs))
        assert reference.judge(workload.model).error < 1e-5


def test_onednn_fusion_leaves_other_scripts_right(tmp_path):
    workload, other = WORKLOADS["script"](), script(convolutions().eval())
    run, reference = tuned_run(workload, [changes_of(workload)["onednn-fusion"]], tmp_path)
    (images,) = reference.input_sets[0]
    run(images)
    assert "oneDNNFusionGroup" in str(torch.jit.last_executed_optimized_graph())
    with torch.no_grad():
        first = other(images)
        assert all(torch.allclose(other(images), first, atol=1e-5) for _ in range(4))


def test_tuned_generation_stops_where_the_models_own_would(tmp_path):
    workload, tokens = generating(), torch.ones(1, 8, dtype=torch.long)
    tuned_run(workload, [changes_of(workload)["packed-linear"]], tmp_path)
    run = runpy.run_path(str(tmp_path / "tuned.py"))["load"](workload.model)
    first = int(workload.model.generate(tokens, max_new_tokens=1)[0, -1])
    assert run(tokens, max_new_tokens=20, eos_token_id=first).shape == (1, 9)


def test_a_change_that_is_only_a_switch_leaves_the_callers_mode(tmp_path):
    workload = WORKLOADS["convolutions"]()
    tuned_run(workload, [next(each for each in changes_of(workload).values() if each.group == "threads")], tmp_path)
    runpy.run_path(str(tmp_path / "tuned.py"))["load"](workload.model.train())
    assert workload.model.training


def test_generation_is_judged_by_its_scores_beyond_the_first_other_token():
    workload, other = generating(), generating()
    compared = record_reference(workload, 2, 0, False).judge(
        lambda tokens, **options: other.model.generate(tokens, **other.generation, **options)
    )
    assert compared.error > 0.5 and compared.top_class_agreement < 1


def test_the_gpus_providers_are_offered_where_they_are_installed(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (8, 0))
    workload = workload_of(convolutions(), IMAGES, device=torch.device("cuda"))
    assert not [name for name in changes_of(workload) if "onnx" in name]
    providers = ["TensorrtExecutionProvider", "CUDAExecutionProvider"]
    monkeypatch.setattr(onnx_runtime.import_onnxruntime(), "get_available_providers", lambda: providers)
    assert [name for name in changes_of(workload) if "onnx" in name] == ["onnx-runtime-cuda", "onnx-runtime-tensorrt"]


def test_a_provider_that_does_not_start_is_not_timed_on_the_cpu(tmp_path):
    onnx_runtime.write_onnx(script(torch.nn.Linear(2, 2)), (torch.ones(1, 2),), tmp_path / "model.onnx")
    with pytest.raises(RuntimeError, match="could not start its CUDAExecutionProvider"):
        onnx_runtime.read_onnx(tmp_path / "model.onnx", "CUDAExecutionProvider")


@pytest.mark.parametrize(
    ("bfloat16_tflops", "share", "quick"),
    [(2, 0.9, "bfloat16 onnx-runtime"), (2, 0.2, "onnx-runtime bfloat16"), (0.1, 0.9, "onnx-runtime")],
)
def test_the_order_follows_the_hardware_and_the_profile(bfloat16_tflops, share, quick):
    groups = {"bfloat16": "precision", "onnx-runtime": "engine", "int8": "engine"}
    options = [Option(name, group, None, [], False, name == "int8", False, []) for name, group in groups.items()]
    environment = Environment("CPU", 0, "2", 2, "Calls", peaks=Peaks(float32_tflops=1, bfloat16_tflops=bfloat16_tflops))
    recording = Recording("rank0", 0, 1, 1, environment, arithmetic_share=share)
    order = Order(Options(options, 1, True, False, []), recording)
    assert [each.name for each in order.quick] == quick.split() and order.unlikely[-1].name == "int8"
