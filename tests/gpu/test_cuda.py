"""The CUDA paths, on a real GPU: `make test-gpu`."""

import csv
import subprocess
import sys

import pytest
import torch

from tests.commands import ROOT, factory, finding_ids, only_run, run
from tests.gpu import planted_faults
from tests.reports import by_name, ids, report_of

IMAGES = [{"shape": [1, 3, 224, 224]}]
LARGE = factory("matrix_products", [{"shape": [4096, 4096]}])


@pytest.fixture(scope="module")
def resnet18(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "resnet18.pt"
    subprocess.run([sys.executable, ROOT / "examples/resnet18/resnet.py", path], check=True)
    return {"path": str(path), "inputs": IMAGES}


@pytest.mark.parametrize("name", planted_faults.FAULTS)
def test_a_planted_fault_is_found_and_its_cure_is_not(tmp_path, name):
    for cured in (False, True):
        planted_faults.record(planted_faults.FAULTS[name](cured), tmp_path / "trace.json.gz")
        torch.cuda.empty_cache()
        found = [each for each in ids(report_of(tmp_path / "trace.json.gz")) if each != "IdleGpus"]
        assert found[:1] == ([] if cured else [name])


def test_self_times_match_torchs_own(tmp_path):
    expected = planted_faults.record(planted_faults.training(), tmp_path / "trace.json.gz", with_stack=True)
    ours = by_name(report_of(tmp_path / "trace.json.gz").workers[0].operators)
    for name, times in expected.items():
        assert ours[name].self_gpu_us == pytest.approx(times["selfGpuUs"], rel=0.003, abs=0.01), name


def test_resnet18_at_batch_1_is_launch_bound(tmp_path, resnet18):
    report = run(tmp_path, model=resnet18, gpus=1, benchmark={"durationSeconds": 1})
    (worker,) = report["workers"]
    assert report["environment"]["device"] == torch.cuda.get_device_name() and finding_ids(report)[0] == "LaunchBound"
    assert worker["kernels"] and worker["gpuBusyUs"] > 0 and report["benchmark"]["peakMemoryMiB"] > 44


def test_latency_includes_the_gpus_work_and_nvml_sees_it(tmp_path):
    report = run(tmp_path, model=LARGE, gpus=1, benchmark={"durationSeconds": 3})
    (worker,), (gpu,) = report["workers"], report["hardware"]["gpus"]
    assert report["benchmark"]["latencyMs"]["mean"] * 1000 > 0.8 * worker["gpuBusyUs"] / len(worker["steps"])
    assert finding_ids(report)[0] == "TensorCoresUnused" and "GpuShared" not in finding_ids(report)
    assert gpu["utilisationPercent"] > 50 and gpu["energyJoules"] == pytest.approx(3 * gpu["powerWatts"], rel=0.4)
    samples = csv.DictReader((only_run(tmp_path / "results") / "gpu-samples.csv").read_text().splitlines())
    assert any(row["phase"] == "Benchmark" and row["step"] for row in samples)


def test_a_neighbour_is_found(tmp_path):
    busy = (
        "import torch; a = torch.ones(4096, 4096, device='cuda'); print(flush=True)\nwhile True: (a @ a).sum().item()"
    )
    with subprocess.Popen([sys.executable, "-c", busy], stdout=subprocess.PIPE) as neighbour:
        try:
            neighbour.stdout.readline()
            assert "GpuShared" in finding_ids(run(tmp_path, model=LARGE, gpus=1, benchmark={"durationSeconds": 3}))
        finally:
            neighbour.kill()


def test_running_out_of_memory_keeps_a_snapshot_and_names_the_largest_tensors(tmp_path):
    failure = run(tmp_path, model=factory("filling_the_gpu"), gpus=1, expect=1)["failure"]
    assert failure["reason"] == "GpuOutOfMemory" and "Largest live tensors" in failure["message"]
    assert (only_run(tmp_path / "results") / "rank0.memory-snapshot.pickle").stat().st_size


def test_a_run_without_kernels_fails(tmp_path):
    assert run(tmp_path, model=factory("ignoring_the_gpu"), gpus=1, expect=1)["failure"]["reason"] == "KernelsMissing"


def test_training_in_mixed_precision_uses_tensor_cores(tmp_path):
    report = run(tmp_path, model=LARGE | {"mode": "Training", "precision": "bfloat16"}, gpus=1)
    phases = report["benchmark"]["training"]
    assert report["workers"][0]["tensorCoreShare"] > 0.4 and phases["backwardMs"] > phases["forwardMs"]


def test_an_exported_program_moves_to_the_gpu_and_takes_concurrent_callers(tmp_path):
    torch.export.save(torch.export.export(torch.nn.Linear(16, 4), (torch.randn(4, 16),)), tmp_path / "net.pt2")
    report = run(tmp_path, model={"path": "net.pt2"}, gpus=1, benchmark={"concurrency": 3, "requests": 30})
    assert report["benchmark"]["calls"] == 30 and report["workers"][0]["kernels"]


@pytest.mark.parametrize("launcher", ["None", "Torchrun"])
def test_a_script(tmp_path, launcher):
    script = {"command": ["python", str(ROOT / "examples/scripts/train.py")], "launcher": launcher}
    report = run(tmp_path, script=script, gpus=1, benchmark={"requests": 90})
    assert finding_ids(report)[0] == "LoaderRestart" and report["workers"][0]["kernels"]


def test_tuning_tries_the_gpus_changes_and_graphs_win_on_a_launch_bound_model(tmp_path, resnet18):
    tuning = run(tmp_path, model=resnet18, gpus=1, tuning={"enabled": True, "batchSizes": [1]})["tuning"]
    assert tuning["candidates"][1]["name"] == "cuda-graphs" and "cuda-graphs" in tuning["best"]["name"]
    assert tuning["best"]["outputsMatch"] and any("float16" in row["name"] for row in tuning["candidates"])
