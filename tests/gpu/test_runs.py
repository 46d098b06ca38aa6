"""Every kind of run through the recorder's CUDA branches: on a real GPU where there is one, else on a stand-in."""

import csv

import pytest
import torch

from tests.commands import WORKLOADS, factory, finding_ids, only_run

GPUS = max(1, torch.cuda.device_count())


def script(*arguments, **more):
    return {"command": ["python", str(WORKLOADS / "scripts.py"), *arguments], **more}


def assert_ran_on_the_gpu(report):
    assert report["environment"]["gpus"] and not report["environment"]["device"].startswith("CPU")
    assert report["workers"] and all(worker["kernels"] for worker in report["workers"])


def test_a_model_with_nvmls_samples(run_on_gpu, tmp_path):
    report = run_on_gpu(model=factory("linear"), benchmark={"durationSeconds": 2})
    assert_ran_on_the_gpu(report)
    (gpu,) = report["hardware"]["gpus"]
    assert gpu["powerWatts"] and gpu["peakMemoryMiB"] and gpu["powerLimitWatts"] and gpu["throttledShare"] == 0
    assert not {"GpuThrottled", "GpuShared"} & set(finding_ids(report))
    samples = csv.DictReader((only_run(tmp_path / "results") / "gpu-samples.csv").read_text().splitlines())
    assert any(row["phase"] == "Benchmark" and row["step"] for row in samples)


def test_concurrent_callers(run_on_gpu):
    report = run_on_gpu(model=factory("linear"), benchmark={"concurrency": 3, "requests": 30})
    assert_ran_on_the_gpu(report)
    assert report["benchmark"]["calls"] == 30


def test_training_with_a_rank_for_each_gpu(run_on_gpu):
    report = run_on_gpu(model=factory("linear") | {"mode": "Training"}, gpus=GPUS)
    assert_ran_on_the_gpu(report)
    assert len(report["workers"]) == GPUS and min(report["benchmark"]["training"].values()) > 0


def test_generation(run_on_gpu, tmp_path):
    import transformers

    config = transformers.GPT2Config(vocab_size=50, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path / "gpt")
    report = run_on_gpu(model={"huggingFace": "gpt", "generate": {"newTokens": 2}, "sequenceLength": 8})
    assert_ran_on_the_gpu(report)
    assert report["benchmark"]["generation"]["timeToFirstTokenMs"] > 0


@pytest.mark.parametrize("launcher", ["None", "Torchrun"])
def test_a_script_and_nccl(run_on_gpu, launcher):
    gpus = GPUS if launcher == "Torchrun" else 1
    report = run_on_gpu(script=script("on_the_gpu", launcher=launcher), gpus=gpus)
    assert_ran_on_the_gpu(report)
    assert [len(worker["steps"]) for worker in report["workers"]] == [3] * gpus and report["benchmark"]["calls"] == 10
    assert report["benchmark"]["latencyMs"]["p50"] >= 4


def test_a_window_over_cuda_graphs(run_on_gpu):
    report = run_on_gpu(script=script("replaying_a_graph", steps="Window"))
    assert_ran_on_the_gpu(report)
    assert report["environment"]["stepSource"] == "Window"


def test_tuning_captures_a_list_of_inputs(run_on_gpu):
    model = factory("TakesList", [{"partOf": "rows", "shape": [1, 16]}] * 2, python_seconds=0.01)
    # Without a compiler, which would take most of the time.
    tuning = run_on_gpu(model=model, tuning={"enabled": True, "batchSizes": [2]}, env={"PATH": ""})["tuning"]
    assert "cuda-graphs" in tuning["best"]["name"] and tuning["best"]["outputsMatch"]
    assert any("float16" in row["name"] for row in tuning["candidates"])


def test_running_out_of_memory_keeps_a_snapshot_and_names_the_largest_tensors(run_on_gpu, tmp_path):
    failure = run_on_gpu(model=factory("filling_the_gpu"), expect=1)["failure"]
    assert failure["reason"] == "GpuOutOfMemory" and "Largest live tensors" in failure["message"]
    assert (only_run(tmp_path / "results") / "rank0.memory-snapshot.pickle").stat().st_size


def test_a_run_without_kernels_fails(run_on_gpu):
    assert run_on_gpu(model=factory("ignoring_the_gpu"), expect=1)["failure"]["reason"] == "KernelsMissing"
