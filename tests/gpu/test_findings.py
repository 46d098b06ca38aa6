"""What only a real GPU can show: `make test-gpu`."""

import gc
import json
import subprocess
import sys

import pytest
import torch
from torch.jit._trace import trace

from profiler_runner.recorder.tuning.candidates.cuda_graph import as_cuda_graph
from tests.commands import ROOT, factory, finding_ids
from tests.gpu import planted_faults
from tests.reports import by_name, ids, report_of
from tests.workloads.models import MakesPositions

pytestmark = pytest.mark.usefixtures("real_gpu")
LARGE = factory("matrix_products", [{"shape": [4096, 4096]}])


def record(name, folder):
    subprocess.run([sys.executable, planted_faults.__file__, name, folder], check=True)
    return report_of(folder / f"{name}.json.gz")


@pytest.mark.parametrize("name", planted_faults.FAULTS)
def test_a_planted_fault_is_found_and_its_cure_is_not(traces, name):
    assert ids(record(name, traces))[:1] == [name]
    assert name not in ids(record(f"{name}-cured", traces))


def test_self_times_match_torchs_own(traces):
    ours = by_name(record("training", traces).workers[0].operators)
    for name, times in json.loads((traces / "training-key-averages.json").read_text()).items():
        assert ours[name].self_gpu_us == pytest.approx(times["selfGpuUs"], rel=0.003, abs=0.01), name


def test_resnet18_at_batch_1_is_launch_bound_and_graphs_cure_it(tmp_path, run_on_gpu):
    subprocess.run([sys.executable, ROOT / "examples/resnet18/resnet.py", tmp_path / "resnet18.pt"], check=True)
    model = {"path": "resnet18.pt", "inputs": [{"shape": [1, 3, 224, 224]}]}
    report = run_on_gpu(model=model, tuning={"enabled": True, "batchSizes": [1], "timeLimitSeconds": 45})
    assert finding_ids(report)[0] == "LaunchBound" and report["benchmark"]["peakMemoryMiB"] > 44
    tuning = report["tuning"]
    assert tuning["candidates"][1]["name"] == "cuda-graphs" and "cuda-graphs" in tuning["best"]["name"]


def test_latency_includes_the_gpus_work_and_full_power_is_no_fault(run_on_gpu):
    report = run_on_gpu(model=LARGE, benchmark={"durationSeconds": 3})
    (worker,), (gpu,) = report["workers"], report["hardware"]["gpus"]
    assert report["benchmark"]["latencyMs"]["mean"] * 1000 > 0.8 * worker["gpuBusyUs"] / len(worker["steps"])
    assert "TensorCoresUnused" in finding_ids(report) and not {"GpuShared", "GpuThrottled"} & set(finding_ids(report))
    assert gpu["utilisationPercent"] > 50 and gpu["energyJoules"] == pytest.approx(3 * gpu["powerWatts"], rel=0.4)


def test_a_neighbour_is_found(run_on_gpu):
    busy = (
        "import torch; a = torch.ones(4096, 4096, device='cuda'); print(flush=True)\nwhile True: (a @ a).sum().item()"
    )
    with subprocess.Popen([sys.executable, "-c", busy], stdout=subprocess.PIPE) as neighbour:
        try:
            neighbour.stdout.readline()
            assert "GpuShared" in finding_ids(run_on_gpu(model=LARGE, benchmark={"durationSeconds": 3}))
        finally:
            neighbour.kill()


def test_training_in_mixed_precision_uses_tensor_cores(run_on_gpu):
    report = run_on_gpu(model=LARGE | {"mode": "Training", "precision": "bfloat16"})
    phases = report["benchmark"]["training"]
    assert report["workers"][0]["tensorCoreShare"] > 0.4 and phases["backwardMs"] > phases["forwardMs"]


def test_an_exported_program_moves_to_the_gpu(tmp_path, run_on_gpu):
    torch.export.save(torch.export.export(torch.nn.Linear(16, 4), (torch.randn(4, 16),)), tmp_path / "net.pt2")
    assert run_on_gpu(model={"path": "net.pt2"})["workers"][0]["kernels"]


def test_torchscript_that_was_traced_on_a_cpu_moves_to_the_gpu(tmp_path, run_on_gpu):
    trace(MakesPositions(), torch.randn(4, 16)).save(tmp_path / "net.pt")
    assert run_on_gpu(model={"path": "net.pt", "inputs": [{"shape": [4, 16]}]})["workers"][0]["kernels"]


def test_a_cuda_graph_keeps_the_weights_that_it_reads():
    model, values = torch.nn.Linear(512, 512, device="cuda"), torch.randn(4, 512, device="cuda")
    expected = model(values)
    replay = as_cuda_graph(torch.no_grad()(model), [values])
    del model
    gc.collect()
    in_their_place = [torch.zeros(512, 512, device="cuda") for _ in range(8)]
    assert in_their_place and torch.allclose(replay(values), expected, atol=1e-4)
