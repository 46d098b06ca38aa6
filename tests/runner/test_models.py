import re
import zipfile

import numpy as np
import pytest
import safetensors.torch
import torch

from profiler_runner.recorder.out_of_memory import largest_tensors
from tests.commands import factory, run

INPUTS = [{"shape": [4, 16]}]


def failure_of(folder, model, expect=1):
    return run(folder, model=model, expect=expect)["failure"]


@pytest.mark.parametrize("save", [torch.save, safetensors.torch.save_file])
def test_bare_weights_point_to_factory_and_load_there(tmp_path, save):
    save({f"module.{key}": value for key, value in torch.nn.Linear(16, 4).state_dict().items()}, tmp_path / "saved")
    failure = failure_of(tmp_path, {"path": "saved", "inputs": INPUTS})
    assert failure["reason"] == "ModelLoadFailed" and "model.factory" in failure["message"]
    assert run(tmp_path, model=factory("linear") | {"weights": "saved"})["workers"]


def test_weights_of_another_model_are_refused(tmp_path):
    torch.save(torch.nn.Linear(3, 3).state_dict(), tmp_path / "saved")
    assert "size mismatch" in failure_of(tmp_path, factory("linear") | {"weights": "saved"})["message"]


def test_an_export_is_known_by_content_and_one_from_another_torch_names_both(tmp_path):
    torch.export.save(torch.export.export(torch.nn.Linear(16, 4), (torch.randn(3, 16),)), tmp_path / "model.pt2")
    (tmp_path / "model.pt2").rename(tmp_path / "model.bin")
    assert run(tmp_path, model={"path": "model.bin"})["benchmark"]["batchSize"] == 3
    with zipfile.ZipFile(tmp_path / "model.bin") as ours, zipfile.ZipFile(tmp_path / "newer.pt2", "w") as theirs:
        for name in ours.namelist():
            content = re.sub(rb'("torch_version": ?)"[^"]+"', rb'\1"9.9.0"', ours.read(name))
            theirs.writestr(name, re.sub(rb'("major": ?)\d+', rb"\g<1>99", content))
    message = failure_of(tmp_path, {"path": "newer.pt2"})["message"]
    assert "torch 9.9.0" in message and f"torch {torch.__version__}" in message


def test_a_hugging_face_folder_generates_from_a_made_up_prompt(tmp_path):
    import transformers

    config = transformers.T5Config(
        vocab_size=50, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2, decoder_start_token_id=0
    )
    transformers.T5ForConditionalGeneration(config).save_pretrained(tmp_path / "t5")
    report = run(tmp_path, model={"huggingFace": "t5", "generate": {"newTokens": 3}, "batchSize": 2})
    assert report["environment"]["workload"].endswith("attention_mask int64[2, 128], 3 new tokens")


def test_ranges_files_and_names_reach_the_model_at_the_batch_size(tmp_path):
    np.save(tmp_path / "real.npy", np.array([[7, 8], [8, 9]], dtype=np.float32))
    inputs = [
        {"name": "real", "file": "real.npy"},
        {"name": "ids", "dtype": "int64", "shape": [2, 500], "min": 3, "max": 5},
        {"name": "scores", "shape": [2, 500], "min": 10, "max": 11},
        {"name": "mask", "dtype": "int64", "shape": [2, 4]},
        {"name": "table", "dtype": "int64", "shape": [3]},
    ]
    expected = {"real": [5, 7, 9], "ids": [5, 3, 5], "scores": [5, 10, 11], "mask": [5, 1, 1], "table": [3, 0, 0]}
    model = factory("checking", [each | {"keyword": True} for each in inputs], expected=expected) | {"batchSize": 5}
    assert run(tmp_path, model=model)["benchmark"]["batchSize"] == 5


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        (
            "TakesDictionary",
            [{"name": "user", "dtype": "int64", "shape": [3]}, {"name": "dense", "shape": [3, 8]}],
        ),
        ("TakesList", [{"shape": [5, 16]}] * 3),
    ],
)
def test_a_dictionary_or_a_list_is_profiled_and_tuned(tmp_path, name, inputs):
    model = factory(name, [each | {"partOf": "batch"} for each in inputs])
    report = run(tmp_path, "--tune", model=model, tuning={"batchSizes": [6]}, env={"PATH": "", "OMP_NUM_THREADS": "1"})
    rows = report["tuning"]["candidates"]
    assert report["benchmark"]["batchSize"] == 3 and all(row["speedup"] for row in rows)
    assert {"bfloat16", "onnx-runtime"} < {row["name"] for row in rows} and 6 in [row["batchSize"] for row in rows]


def test_an_onnx_file_is_named_for_what_it_is(tmp_path):
    (tmp_path / "model.pt").write_bytes(b"\x08\x0a\x12\x07pytorch\x1a\x062.13.0:\x00")
    failure = failure_of(tmp_path, {"path": "model.pt", "inputs": INPUTS})
    assert failure["reason"] == "ModelLoadFailed" and "is an ONNX model" in failure["message"]


def test_a_program_from_a_gpu_is_not_told_to_do_without_one(tmp_path):
    torch.export.save(torch.export.export(torch.nn.Linear(16, 4), (torch.randn(3, 16),)), tmp_path / "cpu.pt2")
    with zipfile.ZipFile(tmp_path / "cpu.pt2") as ours, zipfile.ZipFile(tmp_path / "gpu.pt2", "w") as theirs:
        for name in ours.namelist():
            theirs.writestr(name, re.sub(rb'("type": ?)"cpu"', rb'\1"cuda"', ours.read(name)))
    assert "was exported on a GPU" in failure_of(tmp_path, {"path": "gpu.pt2"})["message"]


def test_throughput_of_concurrent_callers_is_measured(tmp_path):
    benchmark = run(tmp_path, model=factory("sleeping", seconds=0.02), benchmark={"concurrency": 4, "requests": 42})[
        "benchmark"
    ]
    one_caller = 4 * 1000 / benchmark["latencyMs"]["mean"]
    assert benchmark["calls"] == 42 and one_caller < benchmark["throughput"] <= 4 * one_caller


def test_given_peaks_replace_the_measured_ones(tmp_path):
    roofline = run(tmp_path, model=factory("linear"), peaks={"float32Tflops": 123})["workers"][0]["roofline"]
    assert roofline["peaks"]["float32Tflops"] == 123 and roofline["peaks"]["memoryGbPerSecond"] > 0


def test_precision_changes_what_operators_get(tmp_path):
    shapes = run(tmp_path, model=factory("linear") | {"precision": "bfloat16"})["workers"][0]["operatorsByShape"]
    assert next(row["shapes"] for row in shapes if row["name"] == "aten::linear").startswith("BFloat16[4, 16]")


def test_the_slow_rank_of_a_training_is_named(tmp_path):
    report = run(
        tmp_path,
        model=factory("with_a_slow_rank", rank=1) | {"mode": "Training"},
        gpus=2,
        env={"CUDA_VISIBLE_DEVICES": ""},
    )
    assert {each["id"]: each["ranks"] for each in report["findings"][:2]} == {"Straggler": [1], "HostBound": [1]}
    assert report["benchmark"]["throughput"] == pytest.approx(
        2 * 4000 / report["benchmark"]["latencyMs"]["mean"], rel=0.2
    )


def test_one_rank_failing_ends_all_and_is_named(tmp_path):
    model = factory("with_a_slow_rank", rank=1, failing=True) | {"mode": "Training"}
    message = run(tmp_path, model=model, gpus=2, expect=1, env={"CUDA_VISIBLE_DEVICES": ""})["failure"]["message"]
    assert message.startswith("On rank 1:") and "this rank is broken" in message


def test_the_largest_tensors_are_named():
    layer = torch.nn.Linear(8192, 4096, bias=False)

    def forward():
        activations = torch.empty(64 << 20)
        raise MemoryError(len(activations), layer)

    with pytest.raises(MemoryError) as caught:
        forward()
    expected = ["256 MiB float32[67108864] activations in forward()", "128 MiB float32[4096, 8192] Linear.weight"]
    assert largest_tensors("cpu", caught.value, 2) == expected
    assert torch.vmap(lambda row: row + len(largest_tensors("cpu", caught.value, 2)))(torch.zeros(1)).item() == 2
